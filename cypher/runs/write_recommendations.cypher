// Create the RECOMMENDED edges of some users. Returns how many were made, so that a user or an item
// that is not in the graph does not pass unnoticed.
UNWIND $users AS row
MATCH (user:KgUser {load: $load, id: row.id})
USING INDEX SEEK user:KgUser(load, id)
UNWIND row.top AS entry
MATCH (item:KgItem {load: $load, id: entry.item})
USING INDEX SEEK item:KgItem(load, id)
WITH user, item, entry.properties AS top
CREATE (user)-[edge:RECOMMENDED]->(item)
SET edge = top {
  .*, run: $run, stamp: $stamp,
  caption: '#' + toString(top.rank) + ' score ' + toString(round(top.score, 2))
}
// Browser can caption only a stored edge, so each part of the score that it draws gets one.
FOREACH (part IN CASE top.basis WHEN 'contribution' THEN [
  ['base', top.base],
  ['rest', reduce(sum = top.rest, each IN top.reason_contributions[3..] | sum + each)]
] ELSE [] END |
  CREATE (user)-[:ADDS {
    run: $run, rank: top.rank,
    caption: part[0] + CASE WHEN part[1] < 0 THEN ' -' ELSE ' +' END
      + toString(abs(round(part[1], 2)))
  }]->(item)
)
WITH user, top
CALL (user, top) {
  UNWIND range(0, size(top.reason_items[..3]) - 1) AS place
  WITH place, round(top.reason_contributions[place], 2) AS weight WHERE top.rank <= 10
  MATCH (seen:KgItem {load: $load, id: top.reason_items[place]})
  USING INDEX SEEK seen:KgItem(load, id)
  CREATE (user)-[:BECAUSE {
    run: $run, rank: top.rank, place: place,
    caption: '#' + toString(top.rank) + ' ' + CASE top.basis
      WHEN 'attention' THEN 'attention ' + toString(round(100 * top.reason_attention[place], 1)) + '%'
      WHEN 'evidence' THEN 'evidence: ' + top.reason_types[place]
      ELSE top.reason_types[place] + CASE WHEN weight < 0 THEN ' -' ELSE ' +' END + toString(abs(weight))
    END
  }]->(seen)
}
RETURN count(*) AS written
