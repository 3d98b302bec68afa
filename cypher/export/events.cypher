// The events of these users' pairs that have several.
UNWIND $users AS id
MATCH (user:KgUser {load: $load, id: id})
USING INDEX SEEK user:KgUser(load, id)
WHERE user.repeats > 0
MATCH (user)-[edge:INTERACTED]->(item:KgItem)
WHERE size(edge.times) > 1
RETURN collect(id) AS user, collect(item.id) AS item, collect(edge.ratings) AS rating,
       collect(edge.times) AS time, collect(edge.amounts) AS count, collect(edge.seqs) AS seq,
       collect(coalesce(edge.kinds, [time IN edge.times | ''])) AS kind
