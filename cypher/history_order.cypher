// Not a statement, but what the others name in double angle brackets: the order of a history, as
// `kgrec.events.history_order` has it for data frames.
coalesce(edge.time, -Infinity), edge.seq
