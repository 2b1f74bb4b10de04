package terra

import (
	"math"
	"testing"
	"testing/fstest"
)

func TestSlotsFollowTheMemoryLimit(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		slots int64
	}{
		"no cgroups":     {nil, math.MaxInt32},
		"no limit":       {map[string]string{"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "max\n"}, math.MaxInt32},
		"a parent's":     {map[string]string{"proc/self/cgroup": "0::/task/job\n", "sys/fs/cgroup/task/job/memory.max": "max\n", "sys/fs/cgroup/task/memory.max": "4294967296\n"}, 5},
		"version 1":      {map[string]string{"proc/self/cgroup": "3:cpu:/x\n2:memory:/ecs/x\n", "sys/fs/cgroup/memory/memory.limit_in_bytes": "536870912\n"}, 1},
		"version 1 none": {map[string]string{"proc/self/cgroup": "2:memory:/\n", "sys/fs/cgroup/memory/memory.limit_in_bytes": "9223372036854771712\n"}, math.MaxInt32},
	} {
		host := fstest.MapFS{}
		for path, text := range c.files {
			host[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := slotsFor(memoryLimit(host)); got != c.slots {
			t.Errorf("%s: %d slots, want %d", name, got, c.slots)
		}
	}
}
