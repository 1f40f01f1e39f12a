package account

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/tend/tend/internal/suggest"
)

const certAuthority = "cert-authority"

// keyOption is what sshd asks of one of the options in front of a key.
type keyOption struct {
	// check is nil for an option that takes no value.
	check func(value string) error
	once  bool
}

var keyOptions = map[string]keyOption{
	"restrict": {}, certAuthority: {},
	"agent-forwarding": {}, "no-agent-forwarding": {},
	"port-forwarding": {}, "no-port-forwarding": {},
	"x11-forwarding": {}, "no-x11-forwarding": {},
	"pty": {}, "no-pty": {},
	"user-rc": {}, "no-user-rc": {},
	"touch-required": {}, "no-touch-required": {},
	"verify-required": {}, "no-verify-required": {},

	"command":      {check: anyText, once: true},
	"principals":   {check: anyText, once: true},
	"from":         {check: checkSources, once: true},
	"environment":  {check: checkVariable},
	"expiry-time":  {check: checkExpiry},
	"permitopen":   {check: checkEndpoint},
	"permitlisten": {check: checkListener},
	"tunnel":       {check: checkTunnel},
}

// checkOptions says why sshd would ignore a line with these options. Its errors
// quote no values, as a command or a variable may hold a secret.
func checkOptions(options string) error {
	seen := map[string]bool{}
	for options != "" {
		var text string
		text, options = cutUnquoted(options, ",")
		name, err := checkOption(text)
		if err != nil {
			return err
		}
		if seen[name] && keyOptions[name].once {
			return fmt.Errorf("sshd takes %s only once", name)
		}
		seen[name] = true
	}
	if seen["principals"] && !seen[certAuthority] {
		return fmt.Errorf("sshd takes principals only with %s", certAuthority)
	}
	return nil
}

// In a value, a backslash is special only before a quote.
var quotedValue = regexp.MustCompile(`^"(?:\\*[^"\\]|\\+")*"$`)

func checkOption(text string) (name string, err error) {
	name, value, hasValue := strings.Cut(text, "=")
	name = strings.ToLower(name)
	option, known := keyOptions[name]
	switch {
	case text == "":
		return name, nil
	case !known:
		return name, fmt.Errorf("sshd has no option %q.%s", name, suggest.Sentence(name, maps.Keys(keyOptions)))
	case option.check == nil && hasValue:
		return name, fmt.Errorf("%s takes no value", name)
	case option.check == nil:
		return name, nil
	case !quotedValue.MatchString(value):
		return name, fmt.Errorf(`sshd needs a value in double quotes, as in %s="..."`, name)
	}
	err = option.check(strings.ReplaceAll(value[1:len(value)-1], `\"`, `"`))
	if err != nil {
		return name, fmt.Errorf("sshd rejects this %s: %w", name, err)
	}
	return name, nil
}

func anyText(string) error { return nil }

func checkSources(list string) error {
	for i, pattern := range strings.Split(list, ",") {
		pattern = strings.TrimPrefix(pattern, "!")
		if pattern == "" {
			return fmt.Errorf("entry %d is empty", i+1)
		}
		host, length, _ := strings.Cut(pattern, "/")
		address, addressErr := netip.ParseAddr(host)
		bits, bitsErr := strconv.Atoi(length)
		if addressErr != nil || bitsErr != nil {
			continue // a name, or a pattern
		}
		network, err := address.Prefix(bits)
		if err != nil || network.Addr() != address.WithZone("") {
			return fmt.Errorf("entry %d is not a network: its mask is too long, or its address has bits beyond the mask", i+1)
		}
	}
	return nil
}

var variable = regexp.MustCompile(`^\w+=`)

func checkVariable(text string) error {
	if !variable.MatchString(text) {
		return errors.New("it must be NAME=value, with a name of letters, digits and _")
	}
	return nil
}

// sshd takes a day such as February 30 for one in March.
var expiry = regexp.MustCompile(`(?i)^(\d{4})(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])[0-5]\d([0-5]\d|6[01])?)?(z|utc)?$`)

func checkExpiry(text string) error {
	if !expiry.MatchString(text) || text < "1970" {
		return errors.New("it must be YYYYMMDD or YYYYMMDDHHMM[SS], from 1970 on, with Z after it for UTC")
	}
	return nil
}

var endpoint = regexp.MustCompile(`^(?:\[[^]]*\]|[^[:/][^:/]*|)[:/](.+)$`)

func checkEndpoint(text string) error {
	parts := endpoint.FindStringSubmatch(text)
	if parts == nil {
		return errors.New("it must be host:port, with an IPv6 address in brackets")
	}
	port, err := net.LookupPort("tcp", parts[1])
	if parts[1] != "*" && (err != nil || port == 0) {
		return errors.New("the port must be from 1 to 65535, the name of a service, or *")
	}
	return nil
}

func checkListener(text string) error {
	if !strings.Contains(text, ":") {
		text = "*:" + text
	}
	return checkEndpoint(text)
}

func checkTunnel(text string) error {
	const highest = 1<<31 - 3
	device, err := strconv.Atoi(text)
	if !strings.EqualFold(text, "any") && (err != nil || device < 0 || device > highest) {
		return errors.New(`it must be the number of a device, or "any"`)
	}
	return nil
}
