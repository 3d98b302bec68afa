// The catalogue in its order, or those of it that are among $items.
CALL () {
  WITH $items AS items WHERE items IS NULL
  MATCH (item:KgItem {load: $load}) WHERE item.id IS NOT NULL RETURN item
  UNION ALL
  UNWIND $items AS id
  MATCH (item:KgItem {load: $load, id: id}) RETURN item
}
WITH item ORDER BY item.seq, item.id
RETURN collect([item.id, coalesce(item.name, item.id), item.year, item.text]) AS rows
