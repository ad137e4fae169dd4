package spec

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/logchute/logchute/plugins/sdk"
)

// JSONSchema describes a pipeline file to editors, in JSON Schema draft 7. It
// knows the given sources and sinks, and asks for no plugin. Every file that
// [Load] accepts with these types fits it; the rules that span keys, and a
// connector's own checks, are Load's alone.
func JSONSchema(connectors Connectors) []byte {
	o := offer{Connectors: connectors}
	root := objectSchema(pipelineOptions(), schema{
		"topics": schema{
			"description":          "How to create topics, by name. One that is not listed gets the broker's defaults.",
			"type":                 []string{"object", "null"},
			"propertyNames":        schema{"pattern": topicSyntax.String()},
			"additionalProperties": nullable(objectSchema(topicOptions(), nil)),
		},
		"sources": o.sourceRole().schema("What writes records to topics."),
		"sinks":   o.sinkRole().schema("What lands the records of topics."),
	})
	runs := func(key string) schema {
		return schema{"required": []string{key}, "properties": schema{key: schema{"type": "array", "minItems": 1}}}
	}
	maps.Copy(root, schema{
		"$schema":     "http://json-schema.org/draft-07/schema#",
		"title":       "Logchute pipeline",
		"anyOf":       []schema{runs("sources"), runs("sinks")},
		"definitions": definitions(),
	})
	text, _ := json.MarshalIndent(root, "", "  ") // Maps, lists and text always encode.
	return append(text, '\n')
}

type schema = map[string]any

func refer(name string) schema { return schema{"$ref": "#/definitions/" + name} }

func anyOf(choices ...schema) schema { return schema{"anyOf": choices} }

// nullable allows a key with no value, which counts as absent.
func nullable(s schema) schema { return anyOf(s, schema{"type": "null"}) }

// definitions has the single values, under their option types' names. An editor
// guesses at numbers and booleans where Load sees text, so each takes both.
func definitions() schema {
	text := schema{"type": []string{"string", "number", "boolean"}}
	typed := func(guess schema, pattern string) schema {
		return anyOf(guess, schema{"type": "string", "pattern": pattern}, refer("variable"))
	}
	step := func(doc string, value schema) schema { return schema{"description": doc, "allOf": []schema{value}} }
	fields := func(value schema) schema {
		return schema{"type": "object", "minProperties": 1, "additionalProperties": value}
	}
	return schema{
		"variable":           schema{"type": "string", "pattern": `\$\{[A-Za-z_]\w*(:-[^}]*)?\}`},
		string(sdk.String):   text,
		string(sdk.Field):    text,
		string(sdk.Map):      schema{"type": "object", "additionalProperties": text},
		string(sdk.Int):      typed(schema{"type": "integer"}, `^\s*[-+]?\d+\s*$`),
		string(sdk.Bool):     typed(schema{"type": "boolean"}, `^([Tt][Rr][Uu][Ee]|[Ff][Aa][Ll][Ss][Ee]|[Yy][Ee][Ss]|[Nn][Oo]|[Oo][Nn]|[Oo][Ff][Ff])$`),
		string(sdk.Duration): typed(schema{"const": 0}, `^\s*\+?(0|((\d+\.?\d*|\.\d+)(ns|us|µs|μs|ms|s|m|h|d))+)\s*$`),
		string(sdk.Size):     typed(schema{"type": "number", "minimum": 0}, `^\s*\d+(\.\d+)? ?([KkMmGgTt][Ii]?[Bb]|[Bb])?\s*$`),
		transformsKey: schema{
			"description": "Steps that filter and edit records, in order.",
			"type":        []string{"array", "null"},
			"items": schema{
				"type": "object", "minProperties": 1, "maxProperties": 1, "additionalProperties": false,
				"properties": schema{
					"filter": step("Keeps the records for which this expression is true.", text),
					"set":    step("Sets each field to the value of its expression.", fields(nullable(text))),
					"rename": step("Moves each field to a new name.", fields(text)),
					"drop":   step("Removes these fields.", anyOf(text, schema{"type": "array", "minItems": 1, "items": text})),
				},
			},
		},
	}
}

// schema describes the list of a role's entries. An entry's type says which keys
// it has besides the runtime's.
func (r role) schema(doc string) schema {
	entry := objectSchema(r.options, schema{
		"type":        schema{"description": typeOption().Doc, "anyOf": []schema{{"enum": r.types()}, refer("variable")}},
		transformsKey: refer(transformsKey),
		// Only a plugin takes this key, and nothing here tells one from a built-in type.
		pluginOption().Name: optionSchema(pluginOption()),
	})
	delete(entry, "additionalProperties")
	shared := schema{}
	for key := range entry["properties"].(schema) {
		shared[key] = true
	}
	var types []schema
	for _, spec := range r.specs {
		own := objectSchema(spec.Options, shared)
		own["description"] = spec.Summary
		types = append(types, schema{
			"if":   schema{"required": []string{"type"}, "properties": schema{"type": schema{"const": spec.Name}}},
			"then": own,
		})
	}
	if types != nil {
		entry["allOf"] = types
	}
	return schema{"description": doc, "type": []string{"array", "null"}, "items": entry}
}

// objectSchema describes a mapping that has these options and other keys, and no more.
func objectSchema(options []sdk.Option, others schema) schema {
	properties, required := schema{}, []string{}
	for _, option := range options {
		if properties[option.Name] = optionSchema(option); option.Required {
			required = append(required, option.Name)
		}
	}
	maps.Copy(properties, others)
	return schema{"type": "object", "properties": properties, "required": required, "additionalProperties": false}
}

func optionSchema(option sdk.Option) schema {
	forms := []schema{refer(string(option.Type))}
	switch {
	case option.Type == sdk.Object:
		forms = []schema{objectSchema(option.Options, nil)}
	case len(option.Choices) > 0:
		forms = []schema{{"enum": withGuesses(option.Choices)}, refer("variable")}
	}
	if option.List {
		list := schema{"type": "array", "items": anyOf(slices.Clone(forms)...)}
		if option.Required {
			list["minItems"] = 1
		}
		forms = append([]schema{list}, forms...)
	}
	if !option.Required {
		forms = append(forms, schema{"type": "null"})
	}
	s := schema{"description": option.Doc, "anyOf": forms}
	if option.Default != "" {
		s["default"] = option.Default
	}
	return s
}

// withGuesses adds the numbers and booleans that an editor takes some choices for.
func withGuesses(choices []string) (values []any) {
	for _, choice := range choices {
		values = append(values, choice)
		if json.Valid([]byte(choice)) {
			values = append(values, json.RawMessage(choice))
		}
	}
	return values
}
