// The users with a stored reason or sentence that may rest on one of these items and its value.
// $quoted holds the values' ids as they stand in the JSON of `evidence`.
UNWIND range(0, size($item) - 1) AS n
MATCH (item:KgItem {load: $load, id: $item[n]})
USING INDEX SEEK item:KgItem(load, id)
MATCH (item)<-[:INTERACTED|RECOMMENDED]-(user:KgUser)
WHERE EXISTS {
  MATCH (user)-[edge:RECOMMENDED]->(offered)
  WHERE $id[n] IN edge.reason_values AND (offered = item OR item.id IN edge.reason_items)
    OR edge.evidence CONTAINS $quoted[n]
}
RETURN collect(DISTINCT user.id) AS users
