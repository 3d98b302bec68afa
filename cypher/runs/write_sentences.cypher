// $told pairs the element ids of RECOMMENDED edges with their sentences.
UNWIND $told AS pair
MATCH ()-[edge:RECOMMENDED]->()
WHERE elementId(edge) = pair[0]
SET edge.sentence = pair[1], edge.stamp = $stamp
