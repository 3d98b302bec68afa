// These users' items, ratings and times, oldest first. `collect` drops nulls, so NaN stands in.
UNWIND $users AS id
MATCH (user:KgUser {load: $load, id: id})
USING INDEX SEEK user:KgUser(load, id)
CALL (user) {
  MATCH (user)-[edge:INTERACTED]->(item:KgItem)
  WHERE size(item.id) > 0  // IS NOT NULL would invite an index scan
  WITH item, edge ORDER BY <<history_order>>
  RETURN collect(item.id) AS items, collect(coalesce(edge.rating, NaN)) AS ratings,
         collect(coalesce(edge.time, NaN)) AS times,
         collect(CASE WHEN user.repeats > 0 AND edge.times IS NOT NULL
                 THEN [item.id, [edge.ratings, edge.times]] END) AS repeats
}
RETURN id AS user, items, ratings, times, repeats
