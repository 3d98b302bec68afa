// The $limit users whose items weigh most, for the size of their history.
UNWIND $weights AS pair
MATCH (item:KgItem {load: $load, id: pair[0]})
USING INDEX SEEK item:KgItem(load, id)
MATCH (item)<-[:INTERACTED]-(user)
WITH user, sum(pair[1]) AS weight
WITH user ORDER BY weight / sqrt(COUNT { (user)-[:INTERACTED]->() }) DESC LIMIT $limit
WHERE user.load = $load
RETURN collect(user.id) AS users
