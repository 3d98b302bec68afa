// The users who have had an item more than once.
MATCH (user:KgUser {load: $load})
WHERE user.id IS NOT NULL AND user.repeats > 0
RETURN collect(user.id) AS users
