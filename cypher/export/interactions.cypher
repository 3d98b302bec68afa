// These users' interactions in one record, with a list for each user in each column. An item goes
// by its element id, which the edge holds, so that no item is read once for each of its users.
// `properties` reads an edge once, where each `edge.key` would read it again.
UNWIND range(0, size($nodes) - 1) AS place
MATCH (user)
WHERE elementId(user) = $nodes[place]
WITH place, [(user)-[edge:INTERACTED]->() | edge] AS edges
WITH place, edges, [edge IN edges | properties(edge)] AS rows
RETURN collect(place) AS place,
       collect([edge IN edges | elementId(endNode(edge))]) AS item,
       collect([row IN rows | row.rating]) AS rating,
       collect([row IN rows | row.time]) AS time,
       collect([row IN rows | row.count]) AS count,
       collect([row IN rows | row.test]) AS test,
       collect([row IN rows | row.valid]) AS valid,
       collect(CASE WHEN $kinds THEN [row IN rows | row.kind] END) AS kind,
       collect([row IN rows | row.seq]) AS seq
