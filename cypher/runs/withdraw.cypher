// Delete these users' edges of one run, or of all runs where $run is null. `stale` names the run
// that owes them new ones, if any does.
UNWIND $users AS id
MATCH (user:KgUser {load: $load, id: id})
USING INDEX SEEK user:KgUser(load, id)
SET user.stale = $stale
WITH user
MATCH (user)-[edge:RECOMMENDED|ATTENDS|BECAUSE|ADDS]->(:KgItem|KgRelationType)
WHERE edge.run = coalesce($run, edge.run)
DELETE edge
