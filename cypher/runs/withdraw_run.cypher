// Delete these users' edges of a run that is no longer published.
UNWIND $users AS id
MATCH (user:KgUser {load: $load, id: id})
USING INDEX SEEK user:KgUser(load, id)
MATCH (user)-[edge:RECOMMENDED|ATTENDS|BECAUSE|ADDS {run: $run}]->(:KgItem|KgRelationType)
DELETE edge
