package httpapi

import (
	_ "embed"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"sync"

	"sigs.k8s.io/yaml"

	"github.com/kindsync/kindsync/internal/httpapi/chat"
	"github.com/kindsync/kindsync/internal/httpapi/web"
)

//go:embed openapi.yaml
var openAPIDocument []byte

// An apiDescription is an OpenAPI document, decoded only as far as is needed to merge two of them.
type apiDescription struct {
	OpenAPI    string                                `json:"openapi"`
	Info       json.RawMessage                       `json:"info"`
	Security   json.RawMessage                       `json:"security"`
	Paths      map[string]json.RawMessage            `json:"paths"`
	Components map[string]map[string]json.RawMessage `json:"components"`
}

var openAPIWithChats = sync.OnceValues(func() ([]byte, error) {
	var all, chats apiDescription
	if err := errors.Join(yaml.UnmarshalStrict(openAPIDocument, &all), yaml.UnmarshalStrict(chat.OpenAPI, &chats)); err != nil {
		return nil, err
	}
	maps.Copy(all.Paths, chats.Paths)
	for section, components := range chats.Components {
		maps.Copy(all.Components[section], components)
	}
	return yaml.Marshal(all)
})

func (s *Server) openAPI(w http.ResponseWriter, r *http.Request) error {
	document, err := openAPIDocument, web.Query(r).Err()
	if err == nil && s.Chats != nil {
		document, err = openAPIWithChats()
	}
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/yaml")
	_, _ = w.Write(document) // a failed write means that the caller has gone
	return nil
}
