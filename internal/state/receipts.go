package state

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/firstgo-dev/firstgo/internal/unit"
)

// Record adds a receipt to its target's history. It never overwrites one.
func (s *Store) Record(ctx context.Context, receipt unit.Receipt) error {
	receipt.Format = Format
	data, err := encode(receipt)
	if err != nil {
		return err
	}
	numbers, err := s.numbers(ctx, receipt.Target)
	if err != nil {
		return err
	}
	for next := slices.Max(append(numbers, 0)) + 1; ; next++ {
		if err = s.backend.Create(ctx, receiptKey(receipt.Target, next), data); !errors.Is(err, fs.ErrExist) {
			break
		}
	}
	if err != nil {
		return err
	}
	if known, err := s.TargetOf(ctx, receipt.Environment, receipt.Unit); err != nil || (known != nil && *known == receipt.Target) {
		return err
	}
	if data, err = encode(address{Format, receipt.Target}); err != nil {
		return err
	}
	return s.backend.Put(ctx, addressKey(receipt.Environment, receipt.Unit), data)
}

// History yields target's receipts, newest first. It ends after an error.
func (s *Store) History(ctx context.Context, target unit.Target) iter.Seq2[unit.Receipt, error] {
	return func(yield func(unit.Receipt, error) bool) {
		numbers, err := s.numbers(ctx, target)
		if err != nil {
			yield(unit.Receipt{}, err)
			return
		}
		for _, number := range slices.Backward(numbers) {
			var receipt unit.Receipt
			err := s.read(ctx, "receipt", receiptKey(target, number), &receipt)
			if !yield(receipt, err) || err != nil {
				return
			}
		}
	}
}

// Latest returns target's newest receipt that accept takes, or nil.
func (s *Store) Latest(ctx context.Context, target unit.Target, accept func(unit.Receipt) bool) (*unit.Receipt, error) {
	for receipt, err := range s.History(ctx, target) {
		if err != nil {
			return nil, err
		}
		if accept(receipt) {
			return &receipt, nil
		}
	}
	return nil, nil
}

// TargetOf returns where a unit was last deployed in an environment, or nil. It
// lets one environment read another's receipts without its credentials.
func (s *Store) TargetOf(ctx context.Context, environment, name string) (*unit.Target, error) {
	var found address
	if err := s.read(ctx, "record", addressKey(environment, name), &found); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &found.Target, nil
}

type address struct {
	Format int         `json:"format_version"`
	Target unit.Target `json:"target"`
}

func addressKey(environment, name string) string { return "units/" + key(environment, name) + ".json" }

func receiptKey(target unit.Target, number int) string {
	return fmt.Sprintf("receipts/%s/%08d.json", keyOf(target), number)
}

func (s *Store) numbers(ctx context.Context, target unit.Target) ([]int, error) {
	names, err := s.backend.List(ctx, "receipts/"+keyOf(target))
	var numbers []int
	for _, name := range names {
		if number, err := strconv.Atoi(strings.TrimSuffix(name, ".json")); err == nil {
			numbers = append(numbers, number)
		}
	}
	return numbers, err
}

func (s *Store) read(ctx context.Context, what, key string, into any) error {
	data, err := s.backend.Get(ctx, key)
	if err != nil {
		return err
	}
	return Decode(what, s.backend.Where(key), data, into)
}
