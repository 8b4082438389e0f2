package workload

import (
	"math"
	"math/rand/v2"
	"time"
)

// An object keeps its members in the order given, as a Python dict does.
type object []member

type member struct {
	name  string
	value any
}

// shopperState returns what a shop might keep in a JsonProperty. Its floats are of every usual
// sort, because a price is much cheaper to check than a computed ratio of 17 digits.
func shopperState(r *rand.Rand) object {
	words := func(least, most int) string { return phrase(r, least+r.IntN(most-least+1)) }
	oneOf := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	rounded := func(below, scale float64) float64 { return math.Round(r.Float64()*below*scale) / scale }
	orNull := func(value any) any {
		if r.IntN(3) == 0 {
			return nil
		}
		return value
	}
	upTo := func(most int, element func() any) []any {
		list := make([]any, r.IntN(most+1))
		for i := range list {
			list[i] = element()
		}
		return list
	}
	return object{
		{"v", 1 + r.Int64N(4)},
		{"user", object{
			{"id", r.Int64N(IDSpace)}, {"name", words(6, 24)}, {"phone", orNull(words(9, 14))}, {"bio", orNull(words(10, 140))},
			{"joined", time.Unix(1.3e9+r.Int64N(4e8), 0).UTC().Format(time.RFC3339)}, {"score", r.Float64()},
		}},
		{"prefs", object{
			{"lang", oneOf("en", "de", "pt-BR", "ja")}, {"tz", oneOf("UTC", "Europe/Zurich", "America/Sao_Paulo", "Asia/Tokyo")},
			{"dark", r.IntN(2) == 0}, {"notify", object{{"mail", r.IntN(2) == 0}, {"push", r.IntN(2) == 0}, {"quiet", orNull([]any{r.Int64N(24), r.Int64N(24)})}}},
		}},
		{"ship", object{
			{"street", words(10, 36)}, {"city", oneOf("London", "Austin", "Leeds", "Zürich", "São Paulo", "東京")}, {"phone", words(9, 14)},
			{"geo", []any{rounded(70, 1e6), float64(-1-r.Int64N(180e6)) / 1e6}},
		}},
		{"cart", upTo(6, func() any {
			return object{
				{"sku", words(6, 12)}, {"title", words(10, 48)}, {"qty", 1 + r.Int64N(5)}, {"price", rounded(200, 100)},
				{"gift", r.IntN(8) == 0}, {"promo", orNull(words(4, 10))},
			}
		})},
		{"recent", upTo(5, func() any {
			return object{{"type", oneOf("view", "search", "add", "buy")}, {"item", r.Int64N(1e7)}, {"at", 1.3e9 + rounded(4e8, 1e6)}}
		})},
		{"tags", upTo(6, func() any { return words(3, 12) })},
	}
}
