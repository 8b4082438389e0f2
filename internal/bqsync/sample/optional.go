package sample

import (
	"context"
	"log/slog"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/table"
)

const optionalTimeout = 5 * time.Second

// Optional returns the result of ask, or the zero value if ask fails or times out. It is for statistics and hints, which no run should
// depend on.
func Optional[T any](ctx context.Context, what string, ask func(context.Context) (T, error)) T {
	brief, cancel := context.WithTimeout(ctx, optionalTimeout)
	defer cancel()
	answer, err := ask(brief)
	if err != nil {
		slog.WarnContext(ctx, "continuing without "+what, "error", err)
		return *new(T)
	}
	return answer
}

// Size returns a kind's size according to the source's statistics, or zero if they are unavailable.
func Size(ctx context.Context, reader source.Reader, scope table.Namespaces) source.Size {
	return Optional(ctx, "the kind's statistics", func(ctx context.Context) (source.Size, error) { return reader.Size(ctx, scope.Only()) })
}
