package table

import (
	"strings"

	"github.com/kindsync/kindsync/internal/config"
)

func topic(at func(*Values) *string) field {
	return single(func(v Values) string { return *at(&v) }, func(v *Values, value string) { *at(v) = value },
		func(parameter, given string) (string, error) {
			given = strings.TrimSpace(given)
			_, ok := config.ParseTopic(given, "")
			return given, require(ok, parameter, given, "a Pub/Sub topic, as ID or projects/PROJECT/topics/ID, "+
				"where ID has 3 to 255 letters, digits and -_.~+%, and starts with a letter but not with goog")
		})
}
