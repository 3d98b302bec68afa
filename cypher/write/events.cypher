// Give the edges of pairs with several events a list for each detail, oldest first. A stored list
// cannot hold a null.
UNWIND range(0, size($user) - 1) AS n
MATCH (user:KgUser {load: $load, id: $user[n]})
USING INDEX SEEK user:KgUser(load, id)
MATCH (item:KgItem {load: $load, id: $item[n]})
USING INDEX SEEK item:KgItem(load, id)
MATCH (user)-[edge:INTERACTED]->(item)
SET edge.times = [time IN $time[n] | coalesce(time, NaN)],
    edge.ratings = [rating IN $rating[n] | coalesce(rating, NaN)],
    edge.amounts = $count[n], edge.seqs = $seq[n],
    edge.kinds = CASE WHEN any(kind IN $kind[n] WHERE kind <> '') THEN $kind[n] END
