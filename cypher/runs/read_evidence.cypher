// What these users' sentences in one run were made from.
UNWIND $users AS id
MATCH (user:KgUser {load: $load, id: id})-[edge:RECOMMENDED {run: $run}]->()
USING INDEX SEEK user:KgUser(load, id)
WHERE edge.evidence IS NOT NULL
RETURN elementId(edge) AS edge, edge.evidence AS evidence
