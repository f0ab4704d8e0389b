package db

// Sort asks for the order of a list.
type Sort struct {
	Key        string
	Descending bool
}

// Order returns what follows ORDER BY. columns has the expression of each key
// that the list knows; any other key, or none, leaves the list in its usual order.
func (s Sort) Order(columns map[string]string, usual string) string {
	switch column, known := columns[s.Key]; {
	case !known:
		return usual
	case s.Descending:
		return column + " DESC NULLS LAST, " + usual
	default:
		return column + " NULLS LAST, " + usual
	}
}
