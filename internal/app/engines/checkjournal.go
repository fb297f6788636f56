package engines

// CheckJournal returns the path of the record that --undo goes by, and why it cannot be read, if so.
func CheckJournal(stateDir string) (path string, err error) {
	_, err = readJournal(stateDir)
	return journalPath(stateDir), err
}
