package web

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/kindsync/kindsync/internal/kv"
	"github.com/kindsync/kindsync/internal/problem"
)

// ExplainKV gives the key-value store's refusals a status and a remedy.
func ExplainKV(err error) error {
	switch {
	case errors.Is(err, kv.NotFound):
		return Refuse(http.StatusNotFound, err.Error(), "Check the key. An entry that has expired is gone.")
	case errors.Is(err, kv.ErrKeyTooLong), errors.Is(err, kv.ErrEmptyKey):
		return problem.BadParameter("key", err.Error(), fmt.Sprintf("Use 1 to %d bytes.", kv.MaxKeyBytes))
	case errors.Is(err, kv.ErrValueTooLarge):
		return Refuse(http.StatusRequestEntityTooLarge, err.Error(), fmt.Sprintf("Store at most %d bytes.", kv.MaxValueBytes))
	case errors.Is(err, kv.ErrMalformed):
		return Refuse(http.StatusConflict, err.Error(), "Delete the key, and set it again.")
	}
	return err
}
