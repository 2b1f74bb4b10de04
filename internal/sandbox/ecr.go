package sandbox

import "github.com/firstgo-dev/firstgo/internal/sandbox/ecrsim"

func init() { services = append(services, ecrsim.Service, ecrsim.Downloads) }
