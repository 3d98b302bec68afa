// A few user ids that start with $text.
MATCH (user:KgUser {load: $load})
WHERE user.id STARTS WITH $text
RETURN user.id AS id
LIMIT $limit
