// Change the name, year and text of known items.
UNWIND range(0, size($id) - 1) AS n
MATCH (item:KgItem {load: $load, id: $id[n]})
USING INDEX SEEK item:KgItem(load, id)
SET item.name = $name[n], item.year = $year[n], item.text = $text[n]
