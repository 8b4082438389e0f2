package bigquery_test

import "testing"

func TestTextAndJSONFunctions(t *testing.T) {
	t.Parallel()
	h := start(t)
	for _, tc := range [][2]string{
		{`REGEXP_EXTRACT_ALL('"A", "b\\"c", 7', r'"(?:[^"\\]|\\.)*"|\d+'), REGEXP_EXTRACT_ALL('a1b2', r'[a-z](\d)')`, `["A" "b\"c" 7] [1 2]`},
		{`ARRAY_LENGTH(REGEXP_EXTRACT_ALL('a', 'b')), REGEXP_EXTRACT_ALL(NULL, 'b') IS NULL, BYTE_LENGTH(REGEXP_EXTRACT_ALL('a\000b', '.+')[0])`, "0 true 3"},
		{`REGEXP_REPLACE('a.b.c', r'(\w)\.', r'\1\\'), REGEXP_REPLACE('a\nb', 'a.b', '') = '', REGEXP_REPLACE('a\nb', '(?s)a.b', r'$1')`, `a\b\c false $1`},
		{`JSON_VALUE(r'"a\"\\\u00e9\ud83d\ude00"'), JSON_VALUE('"open'), JSON_VALUE(''), JSON_VALUE('{"a": 1, "a": 2}', '$.a')`, `a"\é😀 <nil> <nil> 1`},
		{`JSON_VALUE(JSON '"x"'), JSON_VALUE(JSON '1.5'), JSON_VALUE(JSON 'null'), JSON_VALUE(JSON '[]'), JSON_VALUE(JSON '""') = ''`, "x 1.5 <nil> <nil> true"},
		{`JSON_QUERY_ARRAY(JSON '[1, null, {"a": ["]"]}]'), JSON_QUERY_ARRAY(JSON '{}') IS NULL, ARRAY_LENGTH(JSON_QUERY_ARRAY(JSON '[]'))`, `[1 null {"a":["]"]}] true 0`},
		{`j['a "b".c'][1], j.m.n, j[0], j.m[-1], j['none'], JSON_TYPE(j.m), JSON_TYPE(j.z), JSON_TYPE(j.none) FROM (SELECT JSON r'{"a \"b\".c": [1, 2], "m": {"n": true}, "z": null}' j)`,
			"2 true <nil> <nil> <nil> object null <nil>"},
		{`JSON_KEYS(j, 1), JSON_KEYS(j), JSON_KEYS(j, NULL)[2], ARRAY_LENGTH(JSON_KEYS(j.b)), JSON_KEYS(j.none) IS NULL FROM (SELECT JSON '{"b": [{"x": 1}], "a": {"c": 1}, "d.e": 2}' j)`,
			`["d.e" a b] ["d.e" a a.c b] a.c 0 true`},
		{`JSON_VALUE_ARRAY('{"a": ["x", 1, true]}', '$.a'), JSON_VALUE_ARRAY(JSON '[[1]]') IS NULL, JSON_VALUE_ARRAY('[null]')[0]`, "[x 1 true] true <nil>"},
		{`TO_HEX(FROM_BASE64('/+A=')), TO_HEX(FROM_BASE64('/+A')), ARRAY(SELECT IFNULL(TO_HEX(SAFE.FROM_BASE64(s)), 'bad') FROM UNNEST(['AQ==', '!', 'A']) s)`, "ffe0 ffe0 [01 bad bad]"},
		{`SAFE_CAST(s AS INT64) FROM UNNEST(['-9223372036854775808', '9223372036854775808', ' 010 ', '-0x1F', '0b1', '1e3', '1_0', '']) s`,
			"-9223372036854775808] [<nil>] [10] [-31] [<nil>] [<nil>] [<nil>] [<nil>"},
		{`SAFE_CAST(s AS FLOAT64) FROM UNNEST(['NaN', 'Infinity', '-Infinity', '5e-324', '1_0', 'x']) s`, "NaN] [+Inf] [-Inf] [5e-324] [<nil>] [<nil>"},
		{`SAFE_CAST('TRUE' AS BOOL), SAFE_CAST('false' AS BOOL), SAFE_CAST('t' AS BOOL), SAFE_CAST('1' AS BOOL)`, "true false <nil> <nil>"},
		{`UNIX_MICROS(SAFE_CAST(s AS TIMESTAMP)) FROM UNNEST(['1970-01-01T00:00:01.5Z', '0001-01-01T00:00:00Z', '9999-12-31T23:59:59.999999Z', '1970-01-01T00:00:00.123456789Z', 'epoch', '2021-02-30']) s`,
			"1500000] [-62135596800000000] [253402300799999999] [<nil>] [<nil>] [<nil>"},
		{`BYTE_LENGTH(b), TO_HEX(SUBSTR(b, 0, 2)), TO_HEX(SUBSTR(b, -1)), TO_HEX(SUBSTR(b, -9, 1)), LENGTH(SUBSTR(b, 9)), LENGTH(SUBSTR(b, 1, 0)) FROM (SELECT CAST('é\\' AS BYTES) b)`, "3 c3a9 5c c3 0 0"},
		{`SAFE_CONVERT_BYTES_TO_STRING(b'a\xc3\xa9\xc3'), SAFE_CAST(b'\xc3' AS STRING)`, "aé\ufffd <nil>"},
		{`TRUNC(-2.7), TRUNC(3), ABS(-2), ABS(-2.5), 'a' || 'b', 'a_' LIKE r'a\_', 'a\nb' LIKE 'a%'`, "-2 3 2 2.5 ab true true"},
		{`ARRAY_TO_STRING(['', 'a', NULL, 'b'], ', '), ARRAY_TO_STRING([], ',') = '', ARRAY_TO_STRING(NULL, ','), ARRAY_TO_STRING(['a', NULL], LOWER('X'), '?')`, ", a, b true <nil> ax?"},
		{`ARRAY_REVERSE([1, 2, 3]), ARRAY_REVERSE(SPLIT(NULL)) IS NULL, ARRAY_REVERSE([1, 2])[SAFE_OFFSET(2)], ARRAY_LENGTH(SPLIT(''))`, "[3 2 1] true <nil> 1"},
		{`SAFE.LOG(-1), SAFE.LOG10(0), SAFE.SQRT(-1), LOG(8, 2), SAFE.SUBSTR((SELECT MAX(x) FROM UNNEST(['a']) x GROUP BY x), 1, -1)`, "<nil> <nil> <nil> 3 <nil>"},
		{`TRANSLATE('a-é_', '-é_', '+e'), REPLACE('abab', 'ab', 'c'), REPLACE('a', '', 'c')`, "a+e cc a"},
		{`LEFT('éab', 2), RIGHT('abé', 2), LEFT('a', 9223372036854775807), RIGHT('a', NULL)`, "éa bé a <nil>"},
		{`UNIX_MICROS(TIMESTAMP_SECONDS(253402300799)), UNIX_MICROS(TIMESTAMP_MILLIS(-62135596800000))`, "253402300799000000 -62135596800000000"},
	} {
		h.expect("SELECT "+tc[0], "["+tc[1]+"]")
	}
	for _, tc := range [][2]string{
		{`REGEXP_EXTRACT_ALL('a', '(a)(b)')`, "capturing group"},
		{`REGEXP_REPLACE('a', 'a', r'\1')`, "REGEXP_REPLACE"},
		{`REGEXP_REPLACE('a', 'a', r'\"')`, "REGEXP_REPLACE"},
		{`JSON_KEYS(JSON '{}', 0)`, "max_depth"},
		{`JSON_KEYS('{}')`, "No matching signature"},
		{`FROM_BASE64('!')`, "invalid base64"},
		{`CAST('1.0' AS INT64)`, "bad int64 value: 1.0"},
		{`SUBSTR(b'a', 1, -1)`, "cannot be negative"},
		{`LEFT('abc', -1)`, "cannot be negative"},
		{`RIGHT('abc', -1)`, "cannot be negative"},
		{`TIMESTAMP_SECONDS(253402300800)`, "out of range"},
		{`TIMESTAMP_MILLIS(-62135596800001)`, "out of range"},
		{`TRANSLATE('a', 'aa', 'bc')`, "duplicate character"},
	} {
		h.expectError("SELECT "+tc[0], tc[1])
	}
}

func TestFormat(t *testing.T) {
	t.Parallel()
	h := start(t)
	for _, tc := range [][2]string{
		{`'%d|%5i|%-5d|%05d|%+d|%x|%.3d|100%%', 1, 2, 3, -4, 5, 255, 7`, "1|    2|3    |-0004|+5|ff|007|100%"},
		{`"%'d|%'d|%'12.1f", 123, -1234567, 12345.67`, "123|-1,234,567|    12,345.7"},
		{`'%f|%.2f|%e|%E|%g|%g|%08.3f', 1.1, 2.675, 1234.5, 0.5, 1234567.0, 0.5, 3.14159`, "1.100000|2.67|1.234500e+03|5.000000E-01|1.23457e+06|0.5|0003.142"},
		{`'%f|%F|%T', IEEE_DIVIDE(-1, 0), IEEE_DIVIDE(0, 0), IEEE_DIVIDE(1, 0)`, `-inf|NAN|CAST("inf" AS FLOAT64)`},
		{`'%s|%3s|%-3s|%.1s', 'a', 'é', 'c', 'éx'`, "a|  é|c  |é"},
		{`'%s', NULL`, "<nil>"},
		{`'%t|%t|%t|%t|%t|%t', NULL, 2.0, ['a', NULL], (1, 'x'), b'a\x01', TIMESTAMP_SECONDS(0)`, `NULL|2.0|[a, NULL]|(1, x)|a\x01|1970-01-01 00:00:00+00`},
		{`'%T|%T|%T|%T|%T|%T', 'a\n', 'say "x"', b'\xff', DATE '2024-01-02', STRUCT(TRUE), ARRAY<INT64>[]`, `"a\n"|'say "x"'|b"\xff"|DATE "2024-01-02"|STRUCT(true)|[]`},
	} {
		h.expect("SELECT FORMAT("+tc[0]+")", "["+tc[1]+"]")
	}
	for args, want := range map[string]string{
		`'%d', 1.5`: "Expected INT64", `'%s', 1`: "Expected STRING", `'%d'`: "Too few", `'', 1`: "Too many", `'%y', 1`: "Invalid format specifier",
	} {
		h.expectError("SELECT FORMAT("+args+")", want)
	}
}

func TestTimeFunctions(t *testing.T) {
	t.Parallel()
	h := start(t)
	for _, tc := range [][2]string{
		{"EXTRACT(WEEK FROM d), EXTRACT(WEEK(MONDAY) FROM d), EXTRACT(ISOWEEK FROM d), EXTRACT(ISOYEAR FROM d) FROM UNNEST([DATE '2017-01-01', '2017-11-05', '2014-12-31']) d", "1 0 52 2016] [45 44 44 2017] [52 52 1 2015"},
		{"DATE_TRUNC(d, WEEK), DATE_TRUNC(d, WEEK(TUESDAY)), DATE_TRUNC(d, ISOWEEK), DATE_TRUNC(d, ISOYEAR) FROM (SELECT DATE '2015-06-15' d)", "2015-06-14 2015-06-09 2015-06-15 2014-12-29"},
		{"DATE_DIFF('2017-12-18', d, WEEK), DATE_DIFF('2017-12-18', d, WEEK(MONDAY)), DATE_DIFF(d, '2017-12-18', ISOWEEK) FROM (SELECT DATE '2017-12-17' d)", "0 1 -1"},
		{"DATE_DIFF('2017-12-30', '2014-12-30', YEAR), DATE_DIFF('2017-12-30', '2014-12-30', ISOYEAR)", "3 2"},
		{"DATE_ADD('2024-01-31', INTERVAL 1 MONTH), DATE_SUB('2024-01-31', INTERVAL 2 WEEK), DATE '2024-01-31' + INTERVAL 1 DAY", "2024-02-29 2024-01-17 2024-02-01T00:00:00"},
		{"LAST_DAY('2008-11-10', WEEK(MONDAY)), LAST_DAY('2008-11-25', YEAR), LAST_DAY('2023-02-01', QUARTER), LAST_DAY('2020-06-01', ISOYEAR)", "2008-11-16 2008-12-31 2023-03-31 2021-01-03"},
		{"STRING(TIMESTAMP(d, 'America/Los_Angeles')) FROM UNNEST([DATETIME '2024-03-10 02:30:00', '2024-11-03 01:30:00', '2024-11-03 12:00:00']) d",
			"2024-03-10 10:30:00+00] [2024-11-03 08:30:00+00] [2024-11-03 20:00:00+00"},
		{"STRING(PARSE_TIMESTAMP('%FT%H:%M:%E*S%Ez', '2024-01-02T03:04:05.25+01:00')), PARSE_DATE('%b %e, %Y', 'Dec 5, 2008'), PARSE_DATE('%m/%Y', '2/2024')", "2024-01-02 02:04:05.25+00 2008-12-05 2024-02-01"},
		{"ARRAY_LENGTH(GENERATE_TIMESTAMP_ARRAY('2024-01-01', '2024-01-02', INTERVAL 6 HOUR)), GENERATE_DATE_ARRAY('2024-01-02', '2024-01-01')", "5 []"},
	} {
		h.expect("SELECT "+tc[0], "["+tc[1]+"]")
	}
	for _, tc := range [][2]string{
		{"TIMESTAMP_ADD(CURRENT_TIMESTAMP(), INTERVAL 1 WEEK)", "does not support the WEEK"},
		{"TIMESTAMP_DIFF(CURRENT_TIMESTAMP(), CURRENT_TIMESTAMP(), WEEK)", "does not support the WEEK"},
		{"DATE_ADD(CURRENT_DATE(), INTERVAL 1 ISOWEEK)", "does not support the ISOWEEK"},
		{"EXTRACT(HOUR FROM CURRENT_DATE())", "does not support the HOUR"},
		{"DATE_TRUNC(CURRENT_DATE(), WEEK(MAYDAY))", "valid date part"},
		{"DATE_DIFF(CURRENT_DATE(), CURRENT_TIMESTAMP(), DAY)", "No matching signature"},
		{"DATE(CURRENT_TIMESTAMP(), 'Mars/Olympus')", "invalid time zone"},
		{"PARSE_DATE('%F', '2023-02-29')", "failed to parse"},
	} {
		h.expectError("SELECT "+tc[0], tc[1])
	}
}
