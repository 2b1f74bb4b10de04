package report

// Lines returns a view that hands write each event, and running tasks as
// periodic events of their own. It is for a log with conventions of its own.
func Lines(write func(Event)) View { return &lines{write: write} }

// Text is an event as the plain view shows it. It ends in a newline, or is empty.
func Text(e Event) string { return palette(false).text(e) }
