package auth

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
)

const (
	keysRefresh  = 5 * time.Minute // Google publishes a key long before it signs with it
	keysRetry    = 5 * time.Second
	keysMaxAge   = 6 * time.Hour // how long the old keys are used while fetching new ones fails
	keysTimeout  = 5 * time.Second
	maxKeysBytes = 1 << 20
)

// An issuer signs tokens with keys that it publishes and rotates.
//
// The keys are refreshed at fixed intervals. oidc.RemoteKeySet refreshes them after a bad signature instead. That lets
// any stranger cause a fetch, and keeps trusting a withdrawn key until such a signature arrives.
type issuer struct {
	name, algorithm, keysURL string

	mu        sync.Mutex
	current   *oidc.IDTokenVerifier
	fetched   time.Time
	nextFetch time.Time
	fetchErr  error
}

// verifier returns what checks a token's signature, issuer and expiry.
func (i *issuer) verifier(ctx context.Context) (*oidc.IDTokenVerifier, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if !time.Now().Before(i.nextFetch) {
		var keys *oidc.StaticKeySet
		if keys, i.fetchErr = i.fetchKeys(ctx); i.fetchErr != nil {
			i.nextFetch = time.Now().Add(keysRetry)
		} else {
			// The Guard checks the audience, since it accepts several.
			i.current = oidc.NewVerifier(i.name, keys, &oidc.Config{SupportedSigningAlgs: []string{i.algorithm}, SkipClientIDCheck: true})
			i.fetched, i.nextFetch = time.Now(), time.Now().Add(keysRefresh)
		}
	}
	if time.Since(i.fetched) > keysMaxAge {
		return nil, fmt.Errorf("fetch signing keys from %s: %w", i.keysURL, i.fetchErr)
	}
	return i.current, nil
}

func (i *issuer) fetchKeys(ctx context.Context) (*oidc.StaticKeySet, error) {
	// Other requests wait for this fetch, so one caller's hanging up must not fail it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), keysTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, i.keysURL, nil)
	if err != nil {
		return nil, err
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("status %s", reply.Status)
	}
	var published jose.JSONWebKeySet
	if err := json.NewDecoder(io.LimitReader(reply.Body, maxKeysBytes)).Decode(&published); err != nil {
		return nil, err
	}
	keys := new(oidc.StaticKeySet)
	for _, key := range published.Keys {
		keys.PublicKeys = append(keys.PublicKeys, key.Key)
	}
	return keys, nil
}
