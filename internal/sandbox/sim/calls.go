package sim

import (
	"slices"
	"time"
)

// Call is one entry of the request log.
type Call struct {
	Time time.Time
	// Action is such as "ecs:UpdateService".
	Action, Subject         string
	Account, Region, Caller string
	// Wrote says that the call was a write and took effect, whatever the client heard.
	Wrote bool
	Fault FaultKind
	// Lag is how far behind a read was allowed to be.
	Lag time.Duration
	// Refusal is the error's code, if the call had no effect.
	Refusal string
}

// maxCalls bounds the log of a cloud that is served for long.
const maxCalls = 200_000

func (c *Cloud) record(r *Request, fault Fault, err error) {
	if r.admin {
		return
	}
	call := Call{
		Time: time.Now(), Action: r.action(), Subject: r.subject, Account: r.Account, Region: r.Region,
		Caller: r.Caller, Wrote: err == nil && r.writes(), Fault: fault.Kind,
	}
	if r.AsOf.Before(r.Now) {
		call.Lag = fault.Lag
	}
	if err != nil {
		call.Refusal = asError(err).Code
	}
	c.mu.Lock()
	c.calls = append(c.calls[max(0, len(c.calls)-maxCalls):], call)
	watchers := c.watchers
	c.mu.Unlock()
	for _, watch := range watchers {
		watch(call)
	}
}

// Watch has f told of each call, after its effect and before its reply.
func (c *Cloud) Watch(f func(Call)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watchers = append(c.watchers, f)
}

// Calls returns the log, oldest first.
func (c *Cloud) Calls() []Call {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.calls)
}

// Writes counts, by action, the logged writes that took effect.
func (c *Cloud) Writes() map[string]int {
	counts := map[string]int{}
	for _, call := range c.Calls() {
		if call.Wrote {
			counts[call.Action]++
		}
	}
	return counts
}

// ForgetCalls empties the log.
func (c *Cloud) ForgetCalls() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls = nil
}
