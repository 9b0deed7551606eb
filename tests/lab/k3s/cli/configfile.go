package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v2"
)

type setting struct {
	key    string
	values []string
}

// argument finds a flag's value before the command line is parsed.
func argument(args []string, name string) string {
	for i, arg := range args {
		key, value, inline := strings.Cut(arg, "=")
		if key != "--"+name && key != "-"+aliases[name] {
			continue
		}
		if inline {
			return value
		}
		if i+1 < len(args) {
			return args[i+1]
		}
	}
	return ""
}

func configFiles(args []string) []string {
	main := cmp.Or(os.Getenv("K3S_CONFIG_FILE"), argument(args, "config"), "/etc/rancher/k3s/config.yaml")
	files := []string{main}
	entries, _ := os.ReadDir(main + ".d")
	for _, entry := range entries {
		if extension := strings.ToLower(filepath.Ext(entry.Name())); !entry.IsDir() && (extension == ".yaml" || extension == ".yml") {
			files = append(files, filepath.Join(main+".d", entry.Name()))
		}
	}
	return files
}

// readSettings merges the config files: a later key replaces an earlier one, and `key+` appends.
func readSettings(args []string) (settings []setting) {
	for _, file := range configFiles(args) {
		text, err := os.ReadFile(file)
		if os.IsNotExist(err) {
			continue
		}
		var items yaml.MapSlice
		Check(yaml.Unmarshal(Must(text, err), &items))
		for _, item := range items {
			key, appends := strings.CutSuffix(fmt.Sprint(item.Key), "+")
			values := texts(item.Value)
			switch i := slices.IndexFunc(settings, func(s setting) bool { return s.key == key }); {
			case i < 0:
				settings = append(settings, setting{key, values})
			case appends:
				settings[i].values = append(settings[i].values, values...)
			default:
				settings[i].values = values
			}
		}
	}
	return settings
}

func texts(value any) (all []string) {
	switch value := value.(type) {
	case nil:
		return []string{""}
	case []any:
		for _, item := range value {
			all = append(all, texts(item)...)
		}
		return all
	default:
		return []string{strings.TrimSpace(fmt.Sprint(value))}
	}
}
