package gitfs

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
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
	content, err := b.fetch(id)
	if err != nil {
		b.failure = cmp.Or(b.wait(), err)
	} else if len(content) <= largestKept {
		b.kept[id] = content
	}
	return content, b.failure
}

func (b *blobs) fetch(id string) (string, error) {
	if _, err := b.requests.WriteString(id + "\n"); err != nil {
		return "", err
	}
	header, err := b.replies.ReadString('\n')
	if err != nil {
		return "", err
	}
	size, err := strconv.Atoi(strings.TrimSpace(header[strings.LastIndexByte(header, ' ')+1:]))
	if err != nil {
		return "", diag.New("git-object-missing", "git cannot read the object %s", id).Then("check the clone with git fsck, or clone it again")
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
