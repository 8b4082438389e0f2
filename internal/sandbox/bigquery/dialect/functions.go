package dialect

import (
	"fmt"
	"time"
)

// hexPosition is where SUBSTR starts in the hex digits of BYTES.
const hexPosition = `CASE WHEN $2 = 0 OR $2 < -octet_length($1) THEN 1 WHEN $2 < 0 THEN 2 * $2 ELSE 2 * $2 - 1 END`

// lengthArgument refuses a negative length, which DuckDB would count from the other end, and caps one that it cannot take.
func lengthArgument(n string) string {
	return fmt.Sprintf(`CASE WHEN %[1]s < 0 THEN CAST(bq_fail('A length cannot be negative', '') AS BIGINT) WHEN %[1]s > 1e9 THEN 1000000000 ELSE %[1]s END`, n)
}

// sinceEpoch is the TIMESTAMP that lies $1 units after the epoch. BigQuery's range is narrower than DuckDB's.
func sinceEpoch(unit time.Duration) string {
	micros := unit.Microseconds()
	return fmt.Sprintf(`CASE WHEN $1 NOT BETWEEN %d AND %d THEN CAST(bq_fail('Timestamp is out of range', '') AS TIMESTAMP) ELSE make_timestamp($1 * %d) END`,
		MinMicros/micros, MaxMicros/micros, micros)
}

// clockAt is the DATETIME that a zone's clocks show at an instant.
func clockAt(instant, zone string) string {
	return "make_timestamp(CAST(bq_to_clock(CAST(epoch_us(" + instant + ") AS VARCHAR), " + zone + ") AS BIGINT))"
}

// scalarFunctions holds the operators and functions with fixed signatures.
// The narrower overloads of a name come first. bq_ functions are in Helpers.
var scalarFunctions = overloads(`
NOT: BOOL -> BOOL: NOT $1
IS TRUE: BOOL -> BOOL: $1 IS TRUE
IS FALSE: BOOL -> BOOL: $1 IS FALSE
LIKE: STRING STRING -> BOOL: $1 LIKE $2 ESCAPE '\'
+: INT64 -> INT64: $1
+: FLOAT64 -> FLOAT64: $1
+: INT64 INT64 -> INT64: $1 + $2
+: NUMERIC NUMERIC -> NUMERIC: $1 + $2
+: FLOAT64 FLOAT64 -> FLOAT64: $1 + $2
+: DATE INT64 -> DATE: $1 + CAST($2 AS INT)
+: INT64 DATE -> DATE: $2 + CAST($1 AS INT)
-: INT64 -> INT64: - $1
-: NUMERIC -> NUMERIC: - $1
-: FLOAT64 -> FLOAT64: - $1
-: INT64 INT64 -> INT64: $1 - $2
-: NUMERIC NUMERIC -> NUMERIC: $1 - $2
-: FLOAT64 FLOAT64 -> FLOAT64: $1 - $2
-: DATE INT64 -> DATE: $1 - CAST($2 AS INT)
*: INT64 INT64 -> INT64: $1 * $2
*: NUMERIC NUMERIC -> NUMERIC: CAST($1 * $2 AS DECIMAL(38,9))
*: FLOAT64 FLOAT64 -> FLOAT64: $1 * $2
/: FLOAT64 FLOAT64 -> FLOAT64: CASE WHEN $2 = 0 AND $1 IS NOT NULL THEN CAST(bq_fail('division by zero', '') AS DOUBLE) ELSE $1 / $2 END
&: INT64 INT64 -> INT64: $1 & $2
|: INT64 INT64 -> INT64: $1 | $2
^: INT64 INT64 -> INT64: xor($1, $2)
~: INT64 -> INT64: ~ $1
||: STRING STRING -> STRING: $1 || $2
||: BYTES BYTES -> BYTES: $1 || $2
[]: JSON STRING -> JSON: bq_json_member($1, $2)
[]: JSON INT64 -> JSON: bq_json_query($1, CASE WHEN $2 >= 0 THEN '$[' || $2 || ']' END)

ABS: INT64 -> INT64: abs($1)
ABS: NUMERIC -> NUMERIC: abs($1)
ABS: FLOAT64 -> FLOAT64: abs($1)
SIGN: INT64 -> INT64: CAST(sign($1) AS BIGINT)
SIGN: FLOAT64 -> FLOAT64: CAST(sign($1) AS DOUBLE)
DIV: INT64 INT64 -> INT64: CASE WHEN $2 = 0 THEN CAST(bq_fail('division by zero', '') AS BIGINT) ELSE $1 // $2 END
MOD: INT64 INT64 -> INT64: CASE WHEN $2 = 0 THEN CAST(bq_fail('division by zero', '') AS BIGINT) ELSE $1 % $2 END
SAFE_DIVIDE: FLOAT64 FLOAT64 -> FLOAT64: $1 / nullif($2, 0)
IEEE_DIVIDE: FLOAT64 FLOAT64 -> FLOAT64: $1 / $2
ROUND: FLOAT64 -> FLOAT64: round($1)
ROUND: FLOAT64 INT64 -> FLOAT64: round($1, CAST($2 AS INT))
TRUNC: FLOAT64 -> FLOAT64: trunc($1)
TRUNC: FLOAT64 INT64 -> FLOAT64: trunc($1, CAST($2 AS INT))
FLOOR: FLOAT64 -> FLOAT64: floor($1)
CEIL,CEILING: FLOAT64 -> FLOAT64: ceil($1)
SQRT: FLOAT64 -> FLOAT64: CASE WHEN $1 < 0 THEN CAST(bq_fail('Argument to SQRT cannot be negative', '') AS DOUBLE) ELSE sqrt($1) END
EXP: FLOAT64 -> FLOAT64: exp($1)
LN,LOG: FLOAT64 -> FLOAT64: CASE WHEN $1 <= 0 THEN CAST(bq_fail('Argument to a logarithm must be positive', '') AS DOUBLE) ELSE ln($1) END
LOG: FLOAT64 FLOAT64 -> FLOAT64: CASE WHEN $1 <= 0 OR $2 <= 0 OR $2 = 1 THEN CAST(bq_fail('Argument to a logarithm must be positive, and its base not 1', '') AS DOUBLE) ELSE log($2, $1) END
LOG10: FLOAT64 -> FLOAT64: CASE WHEN $1 <= 0 THEN CAST(bq_fail('Argument to a logarithm must be positive', '') AS DOUBLE) ELSE log10($1) END
POW,POWER: FLOAT64 FLOAT64 -> FLOAT64: pow($1, $2)
IS_NAN: FLOAT64 -> BOOL: isnan($1)
IS_INF: FLOAT64 -> BOOL: isinf($1)
RAND: -> FLOAT64: random()
GENERATE_UUID: -> STRING: CAST(uuid() AS VARCHAR)
GENERATE_ARRAY: INT64 INT64 -> ARRAY<INT64>: generate_series($1, $2)
GENERATE_ARRAY: INT64 INT64 INT64 -> ARRAY<INT64>: generate_series($1, $2, $3)

LENGTH,CHAR_LENGTH,CHARACTER_LENGTH: STRING -> INT64: length($1)
BYTE_LENGTH,OCTET_LENGTH: STRING -> INT64: strlen($1)
LENGTH,BYTE_LENGTH,OCTET_LENGTH: BYTES -> INT64: octet_length($1)
LOWER: STRING -> STRING: lower($1)
UPPER: STRING -> STRING: upper($1)
TRIM: STRING -> STRING: regexp_replace($1, '^[\s\pZ]+|[\s\pZ]+$', '', 'g')
LTRIM: STRING -> STRING: regexp_replace($1, '^[\s\pZ]+', '')
RTRIM: STRING -> STRING: regexp_replace($1, '[\s\pZ]+$', '')
TRIM: STRING STRING -> STRING: trim($1, $2)
LTRIM: STRING STRING -> STRING: ltrim($1, $2)
RTRIM: STRING STRING -> STRING: rtrim($1, $2)
SUBSTR,SUBSTRING: STRING INT64 -> STRING: substr($1, CASE WHEN $2 = 0 OR $2 < -length($1) THEN 1 ELSE $2 END)
SUBSTR,SUBSTRING: STRING INT64 INT64 -> STRING: substr($1, CASE WHEN $2 = 0 OR $2 < -length($1) THEN 1 ELSE $2 END, ` + lengthArgument("$3") + `)
SUBSTR,SUBSTRING: BYTES INT64 -> BYTES: from_hex(substr(hex($1), ` + hexPosition + `))
SUBSTR,SUBSTRING: BYTES INT64 INT64 -> BYTES: from_hex(substr(hex($1), ` + hexPosition + `, 2 * ` + lengthArgument("$3") + `))
LEFT: STRING INT64 -> STRING: left($1, ` + lengthArgument("$2") + `)
RIGHT: STRING INT64 -> STRING: right($1, ` + lengthArgument("$2") + `)
LPAD: STRING INT64 -> STRING: lpad($1, CAST($2 AS INT), ' ')
RPAD: STRING INT64 -> STRING: rpad($1, CAST($2 AS INT), ' ')
INITCAP: STRING -> STRING: bq_initcap($1, '[](){}/|\<>!?@"^#$&~_,.:;*%+-')
UNICODE: STRING -> INT64: CAST(CASE WHEN $1 = '' THEN 0 ELSE unicode($1) END AS BIGINT)
CONTAINS_SUBSTR: STRING STRING -> BOOL: contains(lower(nfc_normalize($1)), lower(nfc_normalize($2)))
LPAD: STRING INT64 STRING -> STRING: lpad($1, CAST($2 AS INT), $3)
RPAD: STRING INT64 STRING -> STRING: rpad($1, CAST($2 AS INT), $3)
REPEAT: STRING INT64 -> STRING: repeat($1, $2)
REPEAT: BYTES INT64 -> BYTES: repeat($1, $2)
REPLACE: STRING STRING STRING -> STRING: replace($1, $2, $3)
TRANSLATE: STRING STRING STRING -> STRING: translate($1, bq_distinct_runes($2, ''), $3)
REVERSE: STRING -> STRING: reverse($1)
STARTS_WITH: STRING STRING -> BOOL: starts_with($1, $2)
STARTS_WITH: BYTES BYTES -> BOOL: starts_with(hex($1), hex($2))
ENDS_WITH: STRING STRING -> BOOL: ends_with($1, $2)
STRPOS,INSTR: STRING STRING -> INT64: strpos($1, $2)
SPLIT: STRING -> ARRAY<STRING>: string_split($1, ',')
SPLIT: STRING STRING -> ARRAY<STRING>: string_split($1, $2)
CHR: INT64 -> STRING: chr(CAST($1 AS INT))
REGEXP_CONTAINS: STRING STRING -> BOOL: regexp_matches($1, $2)
REGEXP_REPLACE: STRING STRING STRING -> STRING: regexp_replace($1, $2, bq_replacement($3, $2), 'g')
REGEXP_EXTRACT_ALL: STRING STRING -> ARRAY<STRING>: from_json(bq_regexp_extract_all($1, $2), '["VARCHAR"]')
REGEXP_EXTRACT,REGEXP_SUBSTR: STRING STRING -> STRING: bq_regexp_extract($1, $2)
TO_HEX: BYTES -> STRING: lower(hex($1))
FROM_HEX: STRING -> BYTES: from_hex($1)
TO_BASE64: BYTES -> STRING: to_base64($1)
FROM_BASE64: STRING -> BYTES: from_hex(bq_base64_to_hex($1, ''))
SAFE_CONVERT_BYTES_TO_STRING: BYTES -> STRING: bq_hex_to_text(hex($1), '')
MD5: STRING -> BYTES: from_hex(md5($1))
MD5: BYTES -> BYTES: from_hex(md5($1))
SHA1: STRING -> BYTES: from_hex(sha1($1))
SHA1: BYTES -> BYTES: from_hex(sha1($1))
SHA256: STRING -> BYTES: from_hex(sha256($1))
SHA256: BYTES -> BYTES: from_hex(sha256($1))

CURRENT_TIMESTAMP: -> TIMESTAMP: make_timestamp(epoch_us(now()))
CURRENT_DATE: -> DATE: CAST(make_timestamp(epoch_us(now())) AS DATE)
UNIX_MICROS: TIMESTAMP -> INT64: epoch_us($1)
UNIX_MILLIS: TIMESTAMP -> INT64: epoch_us(date_trunc('millisecond', $1)) // 1000
UNIX_SECONDS: TIMESTAMP -> INT64: epoch_us(date_trunc('second', $1)) // 1000000
TIMESTAMP_MICROS: INT64 -> TIMESTAMP: ` + sinceEpoch(time.Microsecond) + `
TIMESTAMP_MILLIS: INT64 -> TIMESTAMP: ` + sinceEpoch(time.Millisecond) + `
TIMESTAMP_SECONDS: INT64 -> TIMESTAMP: ` + sinceEpoch(time.Second) + `
TIMESTAMP: STRING -> TIMESTAMP: CAST(bq_cast($1, 'TIMESTAMP') AS TIMESTAMP)
TIMESTAMP: DATETIME -> TIMESTAMP: $1
DATETIME: TIMESTAMP -> DATETIME: $1
DATE: TIMESTAMP -> DATE: CAST($1 AS DATE)
DATE: DATETIME -> DATE: CAST($1 AS DATE)
DATE: INT64 INT64 INT64 -> DATE: make_date($1, $2, $3)
DATE: STRING -> DATE: CAST(bq_cast($1, 'DATE') AS DATE)
DATE: TIMESTAMP STRING -> DATE: CAST(` + clockAt("$1", "$2") + ` AS DATE)
DATETIME: DATETIME -> DATETIME: $1
DATETIME: STRING -> DATETIME: CAST(bq_cast($1, 'DATETIME') AS TIMESTAMP)
DATETIME: TIMESTAMP STRING -> DATETIME: ` + clockAt("$1", "$2") + `
DATETIME: DATE TIME -> DATETIME: $1 + $2
DATETIME: INT64 INT64 INT64 INT64 INT64 INT64 -> DATETIME: make_timestamp($1, $2, $3, $4, $5, $6)
TIMESTAMP: TIMESTAMP -> TIMESTAMP: $1
TIMESTAMP: DATETIME STRING -> TIMESTAMP: make_timestamp(CAST(bq_from_clock(CAST(epoch_us($1) AS VARCHAR), $2) AS BIGINT))
TIME: TIMESTAMP -> TIME: CAST($1 AS TIME)
TIME: DATETIME -> TIME: CAST($1 AS TIME)
TIME: TIMESTAMP STRING -> TIME: CAST(` + clockAt("$1", "$2") + ` AS TIME)
TIME: INT64 INT64 INT64 -> TIME: make_time($1, $2, $3)
CURRENT_DATE: STRING -> DATE: CAST(` + clockAt("now()", "$1") + ` AS DATE)
CURRENT_DATETIME: -> DATETIME: make_timestamp(epoch_us(now()))
CURRENT_DATETIME: STRING -> DATETIME: ` + clockAt("now()", "$1") + `
UNIX_DATE: DATE -> INT64: $1 - DATE '1970-01-01'
DATE_FROM_UNIX_DATE: INT64 -> DATE: DATE '1970-01-01' + CAST($1 AS INT)
FORMAT_TIMESTAMP,FORMAT_DATETIME,FORMAT_DATE: STRING TIMESTAMP -> STRING: bq_format_time($1, epoch_us($2) || ' UTC')
FORMAT_TIMESTAMP,FORMAT_DATETIME,FORMAT_DATE: STRING DATETIME -> STRING: bq_format_time($1, epoch_us($2) || ' UTC')
FORMAT_TIMESTAMP: STRING TIMESTAMP STRING -> STRING: bq_format_time($1, epoch_us($2) || ' ' || $3)
PARSE_TIMESTAMP: STRING STRING -> TIMESTAMP: make_timestamp(CAST(bq_parse_time($1, $2) AS BIGINT))
PARSE_DATETIME: STRING STRING -> DATETIME: make_timestamp(CAST(bq_parse_time($1, $2) AS BIGINT))
PARSE_DATE: STRING STRING -> DATE: CAST(make_timestamp(CAST(bq_parse_time($1, $2) AS BIGINT)) AS DATE)

PARSE_JSON: STRING -> JSON: bq_parse_json($1, 'exact')
PARSE_JSON: STRING STRING -> JSON: bq_parse_json($1, $2)
JSON_QUERY,JSON_EXTRACT: JSON STRING -> JSON: bq_json_query($1, $2)
JSON_QUERY,JSON_EXTRACT: STRING STRING -> STRING: nullif(bq_json_query($1, $2), 'null')
JSON_VALUE,JSON_EXTRACT_SCALAR: JSON -> STRING: bq_json_value($1, '$')
JSON_VALUE,JSON_EXTRACT_SCALAR: STRING -> STRING: bq_json_value($1, '$')
JSON_VALUE,JSON_EXTRACT_SCALAR: JSON STRING -> STRING: bq_json_value($1, $2)
JSON_VALUE,JSON_EXTRACT_SCALAR: STRING STRING -> STRING: bq_json_value($1, $2)
JSON_QUERY_ARRAY,JSON_EXTRACT_ARRAY: JSON -> ARRAY<JSON>: from_json(bq_json_array($1, '$'), '["VARCHAR"]')
JSON_QUERY_ARRAY,JSON_EXTRACT_ARRAY: JSON STRING -> ARRAY<JSON>: from_json(bq_json_array($1, $2), '["VARCHAR"]')
JSON_QUERY_ARRAY,JSON_EXTRACT_ARRAY: STRING STRING -> ARRAY<STRING>: from_json(bq_json_array($1, $2), '["VARCHAR"]')
JSON_QUERY_ARRAY,JSON_EXTRACT_ARRAY: STRING -> ARRAY<STRING>: from_json(bq_json_array($1, '$'), '["VARCHAR"]')
JSON_VALUE_ARRAY,JSON_EXTRACT_STRING_ARRAY: JSON -> ARRAY<STRING>: from_json(bq_json_value_array($1, '$'), '["VARCHAR"]')
JSON_VALUE_ARRAY,JSON_EXTRACT_STRING_ARRAY: STRING -> ARRAY<STRING>: from_json(bq_json_value_array($1, '$'), '["VARCHAR"]')
JSON_VALUE_ARRAY,JSON_EXTRACT_STRING_ARRAY: JSON STRING -> ARRAY<STRING>: from_json(bq_json_value_array($1, $2), '["VARCHAR"]')
JSON_VALUE_ARRAY,JSON_EXTRACT_STRING_ARRAY: STRING STRING -> ARRAY<STRING>: from_json(bq_json_value_array($1, $2), '["VARCHAR"]')
JSON_KEYS: JSON -> ARRAY<STRING>: from_json(bq_json_keys($1, ''), '["VARCHAR"]')
JSON_KEYS: JSON INT64 -> ARRAY<STRING>: from_json(bq_json_keys($1, coalesce(CAST($2 AS VARCHAR), '')), '["VARCHAR"]')
JSON_TYPE: JSON -> STRING: bq_json_type($1, '')
INT64: JSON -> INT64: CAST(bq_json_strict($1, 'integer') AS BIGINT)
FLOAT64: JSON -> FLOAT64: CAST(bq_json_strict($1, 'number') AS DOUBLE)
BOOL: JSON -> BOOL: CAST(bq_json_strict($1, 'boolean') AS BOOLEAN)
STRING: JSON -> STRING: bq_json_strict($1, 'string')
STRING: TIMESTAMP -> STRING: CAST($1 AS VARCHAR) || '+00'
LAX_STRING: JSON -> STRING: bq_json_value($1, '$')
LAX_INT64: JSON -> INT64: CASE $1 WHEN 'true' THEN 1 WHEN 'false' THEN 0 ELSE TRY_CAST(bq_json_value($1, '$') AS BIGINT) END
LAX_FLOAT64: JSON -> FLOAT64: TRY_CAST(bq_json_value($1, '$') AS DOUBLE)
LAX_BOOL: JSON -> BOOL: CASE lower(bq_json_value($1, '$')) WHEN 'true' THEN true WHEN 'false' THEN false ELSE TRY_CAST($1 AS DOUBLE) != 0 END
`)
