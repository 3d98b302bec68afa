// The users to whom a run owes new recommendations.
MATCH (user:KgUser {load: $load})
WHERE user.stale = $run
RETURN collect(user.id) AS users
