package config_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html/template"
	"log/slog"
	"strings"
	"testing"

	"github.com/kindsync/kindsync/internal/config"
)

const hashKey = "correct-horse-battery"

func TestHashKeyIsItsTextWithoutOuterWhitespace(t *testing.T) {
	long := strings.Repeat("k", 64<<10)
	for text, want := range map[string]string{
		"": "", " \n": "", "k": "k", long: long, "00ff\n": "00ff", "\t a, b\nc \r\n": "a, b\nc", "鍵\xff": "鍵\xff",
	} {
		got := mustLoad(t, env{"HASH_KEY": text}).HashKey.Bytes()
		if string(got) != want || (got == nil) != (want == "") {
			t.Errorf("HASH_KEY=%.20q gives %.20q, and nil is %v", text, got, got == nil)
		}
	}
}

func TestACallerCannotChangeASecret(t *testing.T) {
	secret := config.NewSecret(hashKey)
	clear(secret.Bytes())
	if got := string(secret.Bytes()); got != hashKey {
		t.Errorf("Bytes() = %q", got)
	}
}

func TestNothingShowsTheHashKey(t *testing.T) {
	c := mustLoad(t, env{"HASH_KEY": hashKey})
	// fmt cannot call the methods of what an unexported field holds.
	type holder struct {
		config  config.Config
		pointer *config.Secret
		boxed   any
	}
	hidden := holder{c, &c.HashKey, c.HashKey}
	page := template.Must(template.New("").Parse(`{{.}}<script>{{.}}</script>`))

	for _, value := range []any{c.HashKey, &c.HashKey, c, &c, hidden, &hidden, []config.Secret{c.HashKey}, map[string]any{"c": c}} {
		var out bytes.Buffer
		for verb := 'A'; verb <= 'z'; verb++ {
			for _, flag := range []string{"", "+", "#"} {
				fmt.Fprintf(&out, "%"+flag+string(verb)+"\n", value)
			}
		}
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "value", value)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "value", value)
		if err := json.NewEncoder(&out).Encode(value); err != nil {
			t.Error(err)
		}
		if err := page.Execute(&out, value); err != nil {
			t.Error(err)
		}
		key := []byte(hashKey)
		for _, spelling := range []string{hashKey, fmt.Sprintf("%x", key), fmt.Sprintf("%d", key), base64.StdEncoding.EncodeToString(key)} {
			if strings.Contains(out.String(), spelling) {
				t.Errorf("a %T shows the key as %s", value, spelling)
			}
		}
	}

	if got := fmt.Sprintf("%d %#v", c.HashKey, config.Secret{}); got != "[redacted] [unset]" {
		t.Errorf("a set and an unset secret print as %s", got)
	}
}

func TestAnErrorLeavesOutTheHashKey(t *testing.T) {
	// Every other variable is wrong, so that every complaint is made.
	_, err := config.Load(func(name string) string {
		if name == "HASH_KEY" {
			return hashKey
		}
		return "?"
	})
	if err == nil || strings.Contains(err.Error(), hashKey) {
		t.Errorf("the error is %v", err)
	}
}
