package remoting

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"unicode"
)

// ParseAddresses reads a list of name servers as other clients' settings have it, and returns each as
// host:port. Commas, Java's semicolons or spaces may stand between them. Each may have quotes around
// it, a slash after it, and the http:// that rocketmq-client-go needs before a host's name.
func ParseAddresses(list string) ([]string, error) {
	if strings.Contains(list, "@") {
		// What stands before the @ may be a password, so it is not shown.
		return nil, errors.New("a RocketMQ name server's address holds an @; write only host:port, such as 127.0.0.1:9876")
	}
	// A Chinese keyboard types the full-width forms.
	isSeparator := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,;"'，；`, r) }
	var addrs []string
	for item := range strings.FieldsFuncSeq(strings.ReplaceAll(list, "：", ":"), isSeparator) {
		addr, err := parseAddress(item)
		if err != nil {
			return nil, err
		}
		addrs = append(addrs, addr)
	}
	return addrs, nil
}

func parseAddress(text string) (string, error) {
	scheme, addr, isURL := strings.Cut(text, "://")
	if !isURL {
		scheme, addr = "tcp", text
	}
	addr, path, _ := strings.Cut(addr, "/")
	host, portText, splitErr := net.SplitHostPort(addr)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	scheme = strings.ToLower(scheme)
	switch {
	case strings.HasPrefix(path, "rocketmq/"):
		return "", fmt.Errorf("%.80q is an address server, which delayd doesn't ask; give the name servers that it lists", text)
	case scheme == "https":
		// rocketmq-client-go ignores the s, and so sends in plain text what its user takes to be encrypted.
		return "", fmt.Errorf("%.80q would not turn TLS on; write host:port, and set RocketMQ's TLS option if the servers use TLS", text)
	case scheme != "http" && scheme != "tcp", path != "", splitErr != nil, portErr != nil, port == 0, host == "", strings.Contains(host, "="):
		return "", fmt.Errorf("%.80q is not a RocketMQ name server's address; write host:port, such as 127.0.0.1:9876", text)
	}
	return addr, nil
}
