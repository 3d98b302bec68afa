// For each of these users, something that changes whenever their published list does.
MATCH (dataset:KgDataset {name: $dataset})
UNWIND $users AS id
MATCH (user:KgUser {load: dataset.load, id: id})
USING INDEX SEEK user:KgUser(load, id)
RETURN collect([id, [dataset.published, user.stale, COUNT { (user)-[:ATTENDS]->() }, COLLECT {
  MATCH (user)-[edge:RECOMMENDED {run: dataset.published}]->() RETURN edge.stamp
}]]) AS versions
