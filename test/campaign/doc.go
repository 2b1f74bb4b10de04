// Package campaign is the seeded fault campaign, and has only tests. Each seed
// draws a project and a series of releases, deploys them to the sandbox while
// calls fail and the process dies, and judges every run by what the sandbox
// really holds. See docs/campaign.md.
package campaign
