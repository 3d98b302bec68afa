// Enough of the ratings to tell their scale by: some from each of many users.
MATCH (user:KgUser {load: $load})
WHERE user.id IS NOT NULL
CALL (user) {
  MATCH (user)-[edge:INTERACTED]->()
  RETURN edge.rating AS rating LIMIT 20
}
WITH rating LIMIT 20000
RETURN collect(toFloatOrNull(rating)) AS ratings
