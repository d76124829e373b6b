package weft

import "example.com/weft/internal/schedule"

// Scheduler lets tests keep the schedule by a clock of their own.
func (w *Weft) Scheduler() *schedule.Scheduler { return w.app.Schedule }
