package ecssim

import "time"

// The stages keep AWS's order but take far less time, so that a healthy rollout
// ends in about three seconds. Times that the user sets, such as a bake time or
// a grace period, last as long as they say.
const (
	reactionTime    = 50 * time.Millisecond   // from a change until the scheduler acts on it
	provisionTime   = 250 * time.Millisecond  // from launch to PENDING
	startTime       = 700 * time.Millisecond  // from launch to RUNNING
	checkTime       = 600 * time.Millisecond  // from RUNNING to the verdict of a health check
	trustTime       = time.Second             // from RUNNING until a task can stand in for an old one
	evictTime       = 1500 * time.Millisecond // from RUNNING until an unhealthy task is stopped
	drainTime       = 500 * time.Millisecond  // from being told to stop to STOPPED
	steadyTime      = 400 * time.Millisecond  // from the last change to COMPLETED
	alarmTime       = time.Second             // from all tasks being ready until an alarm rings
	alarmWatchTime  = 2 * time.Second         // how long alarms are watched when no bake time is set
	relaunchTime    = 500 * time.Millisecond  // the pause after a failure; it grows as failures repeat
	maxRelaunchTime = 27 * time.Minute
	lingerTime      = 2 * time.Second // a FAILED deployment stays listed at least this long
	defaultRunTime  = time.Second     // of a one-off task
	stoppedLife     = time.Hour       // a stopped task can be described for this long
)
