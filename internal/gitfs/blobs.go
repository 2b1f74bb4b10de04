package gitfs

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/firstgo-dev/firstgo/internal/diag"
	"github.com/firstgo-dev/firstgo/internal/proc"
)

// largestKept bounds the blobs that stay in memory. Two commits share most of theirs.
const largestKept = 256 << 10

// blobs reads objects through one `git cat-file --batch`.
type blobs struct {
	mu       sync.Mutex
	requests *os.File
	replies  *bufio.Reader
	wait     func() error
	kept     map[string]string
	failure  error
}

// start runs git, unless it runs already. It lives until close, or until ctx ends.
func (b *blobs) start(ctx context.Context, command proc.Command) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.requests != nil {
		return nil
	}
	stdin, requests, err := os.Pipe()
	if err != nil {
		return err
	}
	replies, stdout, err := os.Pipe()
	if err != nil {
		return errors.Join(err, stdin.Close(), requests.Close())
	}
	command.Stdin, command.Stdout = stdin, stdout
	ended := make(chan error, 1)
	go func() { ended <- errors.Join(proc.Run(ctx, command), stdin.Close(), stdout.Close()) }()
	b.requests, b.replies, b.kept = requests, bufio.NewReaderSize(replies, 64<<10), map[string]string{}
	b.wait = sync.OnceValue(func() error { return errors.Join(requests.Close(), replies.Close(), <-ended) })
	return nil
}

func (b *blobs) read(id string) (string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if content, found := b.kept[id]; found || b.failure != nil {
		return content, b.failure
	}
	_, _ = b.requests.WriteString(id + "\n") // if git has gone, there will be no reply
	return b.receive(id)
}

// prefetch asks for many blobs at once, which saves a wait for git on each.
func (b *blobs) prefetch(ids []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	ids = slices.DeleteFunc(ids, func(id string) bool { _, found := b.kept[id]; return found })
	if len(ids) == 0 || b.failure != nil {
		return
	}
	var asking sync.WaitGroup
	defer asking.Wait()
	asking.Go(func() { _, _ = b.requests.WriteString(strings.Join(ids, "\n") + "\n") })
	for _, id := range ids {
		if _, err := b.receive(id); err != nil {
			return
		}
	}
}

func (b *blobs) receive(id string) (string, error) {
	content, err := b.reply()
	if err != nil {
		if b.failure = cmp.Or(b.wait(), err); errors.Is(err, errMissing) {
			b.failure = diag.New("git-object-missing", "git cannot read the object %s", id).Then("check the clone with git fsck, or clone it again")
		}
	} else if len(content) <= largestKept {
		b.kept[id] = content
	}
	return content, b.failure
}

var errMissing = errors.New("no such object")

func (b *blobs) reply() (string, error) {
	header, err := b.replies.ReadString('\n')
	if err != nil {
		return "", err
	}
	size, err := strconv.Atoi(strings.TrimSpace(header[strings.LastIndexByte(header, ' ')+1:]))
	if err != nil {
		return "", errMissing
	}
	content := make([]byte, size+1) // a newline follows
	_, err = io.ReadFull(b.replies, content)
	return string(content[:size]), err
}

func (b *blobs) close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.wait != nil {
		_ = b.wait() // had git failed before its last reply, failure would say so
	}
	return b.failure
}
