package guides

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// submitSQL runs a statement on the sandbox's SQL page, and returns the page's table with a line for each row.
func submitSQL(t *testing.T, sandboxURL, statement string) result {
	client := http.Client{Timeout: patience}
	reply, err := client.PostForm(sandboxURL+"/admin/sql", url.Values{"sql": {statement}})
	check(t, err)
	defer reply.Body.Close()
	page, err := html.Parse(reply.Body)
	check(t, err)
	if reply.StatusCode != http.StatusOK {
		return result{stderr: textOf(page), failures: []int{reply.StatusCode}}
	}
	var rows strings.Builder
	for node := range page.Descendants() {
		if node.DataAtom == atom.Tr {
			rows.WriteString(textOf(node) + "\n")
		}
	}
	return result{stdout: rows.String()}
}

func textOf(element *html.Node) string {
	var words []string
	for node := range element.Descendants() {
		if node.Type == html.TextNode {
			words = append(words, strings.Fields(node.Data)...)
		}
	}
	return strings.Join(words, " ")
}
