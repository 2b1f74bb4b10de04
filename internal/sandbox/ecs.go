package sandbox

import (
	"github.com/firstgo-dev/firstgo/internal/sandbox/ecssim"
	"github.com/firstgo-dev/firstgo/internal/sandbox/elbsim"
	"github.com/firstgo-dev/firstgo/internal/sandbox/iamsim"
	"github.com/firstgo-dev/firstgo/internal/sandbox/logsim"
	"github.com/firstgo-dev/firstgo/internal/sandbox/scalingsim"
	"github.com/firstgo-dev/firstgo/internal/sandbox/secretsim"
	"github.com/firstgo-dev/firstgo/internal/sandbox/sim"
)

func init() {
	balancers := func() *sim.Service { return elbsim.Service(ecssim.Targets) }
	services = append(services, ecssim.Service, logsim.Service, balancers, secretsim.Service, scalingsim.Service, iamsim.Service)
}
