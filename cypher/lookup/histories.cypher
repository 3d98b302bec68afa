// These users' items, ratings and times, oldest first. `collect` drops nulls, so NaN stands in.
// Kinds of event are read if $kinds is set, and the attributes of a user without items.
UNWIND $users AS id
MATCH (user:KgUser {load: $load, id: id})
USING INDEX SEEK user:KgUser(load, id)
CALL (user) {
  MATCH (user)-[edge:INTERACTED]->(item:KgItem)
  WHERE size(item.id) > 0  // IS NOT NULL would invite an index scan
  WITH item, edge ORDER BY <<history_order>>
  RETURN collect(item.id) AS items, collect(coalesce(edge.rating, NaN)) AS ratings,
         collect(coalesce(edge.time, NaN)) AS times,
         collect(CASE WHEN $kinds THEN coalesce(edge.kind, '') END) AS kinds,
         collect(CASE WHEN user.repeats > 0 AND edge.times IS NOT NULL
                 THEN [item.id, [edge.ratings, edge.times, edge.kinds]] END) AS repeats
}
RETURN id AS user, items, ratings, times, kinds, repeats,
       CASE WHEN items = [] THEN properties(user) END AS attributes
