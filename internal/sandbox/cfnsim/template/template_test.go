package template_test

import (
	"testing"

	"github.com/firstgo-dev/firstgo/internal/sandbox/cfnsim/template"
)

const preamble = `
Mappings: {Sizes: {prod: {Memory: 1024}}}
Conditions:
  Prod: !Equals [!Ref Env, prod]
  Other: !And [!Not [!Condition Prod], !Or [!Condition Prod, !Equals [a, a]]]
  Loop: !Not [!Condition Loop]
Value: `

func evaluate(text string) string {
	t, err := template.Parse([]byte(preamble + text))
	if err != nil {
		return err.Error()
	}
	e := template.Evaluator{
		Template: t, Values: template.Map{"Env": "prod", "AWS::Region": "eu-west-1", "Later": template.Unknown},
		Resource: func(id, attribute string) (any, error) { return id + "/" + attribute, nil },
	}
	value, err := e.Eval(t["Value"])
	if err != nil {
		return err.Error()
	}
	return template.JSON(value)
}

var cases = map[string]string{
	`[012345670123, 1.10, true, yes]`:                      `["012345670123","1.10","true","true"]`,
	`!Sub ["${Env} ${A.Outputs.B} ${!Kept} ${X}", {X: y}]`: `"prod A/Outputs.B ${Kept} y"`,
	`[!GetAtt A.B.C, !GetAtt [A, B]]`:                      `["A/B.C","A/B"]`,
	`{A: !If [Other, a, !Ref "AWS::NoValue"], B: b}`:       `{"B":"b"}`,
	`!Join ["-", !Split [",", "a,b"]]`:                     `"a-b"`,
	`!Select [1, !GetAZs ""]`:                              `"eu-west-1b"`,
	`!Select [3, !Ref Later]`:                              `"` + template.Unknown + `"`,
	`!FindInMap [Sizes, !Ref Env, Memory]`:                 `"1024"`,
	`!Cidr [10.0.0.0/16, 2, 8]`:                            `["10.0.0.0/24","10.0.1.0/24"]`,
	`!Base64 hi`:                                           `"aGk="`,
	`!FindInMap [Sizes, dev, Memory]`:                      `Template error: Unable to get mapping for Sizes::dev::Memory`,
	`!Select [2, [a]]`:                                     `Template error: Fn::Select  cannot select nonexistent value at index 2`,
	`!If [Loop, a, b]`:                                     `Template format error: Circular dependencies for condition Loop`,
}

func TestIntrinsicFunctions(t *testing.T) {
	for text, want := range cases {
		if got := evaluate(text); got != want {
			t.Errorf("%s\ngot  %s\nwant %s", text, got, want)
		}
	}
}

func FuzzEvaluate(f *testing.F) {
	for text := range cases {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if first, again := evaluate(text), evaluate(text); first != again {
			t.Errorf("gave %s, then %s", first, again)
		}
	})
}
