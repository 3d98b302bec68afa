// Change the interactions that appended rows repeat, keeping whatever else their edges hold. The
// parameters are those of interactions.cypher.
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
MATCH (user)-[edge:INTERACTED]->(item)
SET edge += {
  rating: $rating[n], time: $time[n], seq: $seq[n], count: $count[n],
  test: $test[n], valid: $valid[n], kind: $kind[n]
}
