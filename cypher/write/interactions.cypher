// Create interactions. $users and $items hold element ids. A user's rows run from $start[u] up to
// $start[u + 1], and $item holds places in $items. A column without any value arrives as null.
// The id of a deleted node is reused, so `load` is checked too.
UNWIND range(0, size($items) - 1) AS place
MATCH (item)
WHERE elementId(item) = $items[place] AND item.load = $load
WITH item ORDER BY place
WITH collect(item) AS items
UNWIND range(0, size($users) - 1) AS u
MATCH (user)
WHERE elementId(user) = $users[u] AND user.load = $load
UNWIND range($start[u], $start[u + 1] - 1) AS n
WITH user, n, items[$item[n]] AS item
CREATE (user)-[:INTERACTED {
  rating: $rating[n], time: $time[n], seq: $seq[n], count: $count[n],
  test: $test[n], valid: $valid[n], kind: $kind[n]
}]->(item)
