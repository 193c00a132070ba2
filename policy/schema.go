package policy

import _ "embed" // for the schema

//go:embed policy.schema.json
var schema string

// Schema returns the JSON Schema of the policy file, for editors. [Parse] checks
// more than a schema can, and forgives spellings that it does not.
func Schema() string { return schema }
