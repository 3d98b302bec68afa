// For each user, its id and then the properties in $names.
MATCH (user:KgUser {load: $load})
WHERE user.id IS NOT NULL
RETURN collect([user.id] + [name IN $names | user[name]]) AS rows
