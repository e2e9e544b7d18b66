# JavaScript and TypeScript, with JSX. `Role` and `Language`, in ../language.py, say what each key means.
shared:
  - &name {has: {field: name, pattern: $NAME}}
  - &body {has: {field: body, pattern: $BODY}}
  - &function_value
    any: [kind: arrow_function, kind: function_expression, kind: generator_function]
  - &sides {all: [has: {field: left, pattern: $LEFT}, has: {field: right, pattern: $RIGHT}]}
  - &first_argument {has: {field: arguments, has: {nthChild: 1, pattern: $TARGET}}}
  - &second_argument {has: {field: arguments, has: {nthChild: 2, kind: string, pattern: $TARGET}}}
  - &asserts_a_condition
    kind: call_expression
    has: {field: function, regex: '^((t\.)?assert(\.ok|\.isTrue)?|ok|t\.(true|ok|truthy))$'}
  - &expects_true
    any:
      - pattern: expect($CLAIM).toBe(true)
      - pattern: expect($CLAIM).toEqual(true)
      - pattern: expect($CLAIM).toBeTruthy()
  - &fails {any: [kind: throw_statement, {kind: call_expression, regex: '^(expect|assert|fail|done\(\w|t\.fail)'}]}
  - &a_mock {kind: call_expression, regex: '^((vi|jest|mock|t\.mock)\.fn|sinon\.(stub|fake)|mock)\b'}

roles:
  comment: {kind: comment}
  string:
    any: [kind: string, kind: template_string, kind: regex]
    not: {inside: {any: [kind: import_statement, kind: literal_type]}}
  number: {kind: number}
  name: {any: [kind: identifier, kind: this, kind: shorthand_property_identifier]}
  block: {kind: statement_block}
  function:
    any:
      - any: [kind: function_declaration, kind: generator_function_declaration, kind: method_definition]
        all: [*name, *body]
      - {kind: function_expression, all: [*name, *body]}
      - all:
          - *function_value
          - *body
          - inside:
              any:
                - {any: [kind: variable_declarator, kind: public_field_definition], all: [*name]}
                - {kind: assignment_expression, has: {field: left, has: {field: property, pattern: $NAME}}}
                - {kind: pair, has: {field: key, pattern: $NAME}}
                - {kind: export_statement, has: {regex: ^default$, pattern: $$NAME}}
  parameter:
    all:
      - any: [kind: identifier, kind: shorthand_property_identifier_pattern]
      - any:
          - inside: {any: [kind: required_parameter, kind: optional_parameter], field: pattern}
          - inside: {any: [kind: object_pattern, kind: array_pattern, kind: rest_pattern]}
          - inside: {kind: arrow_function, field: parameter}
  type: {kind: type_annotation}
  binding:
    any:
      - {any: [kind: variable_declarator, kind: public_field_definition], all: [*name, has: {field: value, pattern: $VALUE}]}
      - any: [kind: assignment_expression, kind: augmented_assignment_expression, kind: for_in_statement]
        all: [has: {field: left, pattern: $NAME}, has: {field: right, pattern: $VALUE}]
  call:
    any:
      - kind: call_expression
        has:
          field: function
          any:
            - {kind: identifier, pattern: $NAME}
            - {kind: member_expression, has: {field: property, pattern: $NAME}}
      - {kind: new_expression, has: {field: constructor, pattern: $NAME}}

  branch:
    any:
      - any: [kind: if_statement, kind: ternary_expression]
        all: [has: {field: condition, pattern: $CONDITION}, has: {field: consequence, pattern: $RESULT}]
      - {kind: switch_case, has: {regex: '^:$', pattern: $$THEN}}
      - pattern: $_.replace($CONDITION, $RESULT)
      - pattern: $_.replaceAll($CONDITION, $RESULT)
      - kind: call_expression
        all:
          - has: {field: function, regex: '\.(indexOf|lastIndexOf|search|startsWith|endsWith)$'}
          - has: {field: arguments, has: {nthChild: 1, pattern: $CONDITION}}
      - any: [kind: return_statement, kind: variable_declarator]
        has:
          pattern: $CONDITION
          any:
            - {kind: binary_expression, has: {field: operator, regex: '^([=!]==?|&&|\|\|)$'}}
            - {kind: call_expression, has: {field: function, regex: '\.(includes|has)$'}}
  not_an_input:
    any: [kind: string, kind: template_string, kind: number]
    not: {inside: {kind: binary_expression, inside: {inside: {regex: '^Math\.abs\('}}}}
    inside:
      any:
        - {kind: binary_expression, has: {field: operator, regex: '^([<>]=?|[-+*/%&|]|in|\?\?)$'}}
        - {kind: binary_expression, has: {kind: unary_expression, regex: ^typeof}}
        - {kind: switch_case, inside: {inside: {has: {field: value, regex: '^\(typeof'}}}}
        - kind: subscript_expression
        - {kind: arguments, inside: {has: {field: function, regex: '\.(get|header|hasOwn\w*|split|slice|join|charCodeAt|at)$'}}}
  conjunction: {pattern: $_ && $_}
  exclusion: {kind: binary_expression, has: {field: operator, regex: '^!='}}
  refusal: {kind: throw_statement}
  table: {any: [kind: object, kind: array]}
  key: {kind: property_identifier, inside: {kind: pair, field: key}}
  lookup:
    any:
      - {kind: subscript_expression, has: {field: object, pattern: $TABLE}}
      - kind: call_expression
        has:
          field: function
          all: [has: {field: object, pattern: $TABLE}, has: {field: property, regex: '^(get|has|find|some|includes)$'}]
      - pattern: $_ in $TABLE
      - pattern: Object.entries($TABLE)
      - {kind: for_in_statement, has: {field: right, pattern: $TABLE}}
  test_detection:
    any:
      - {kind: member_expression, regex: '^(process|import\.meta)\.env\??\.(VITEST\w*|JEST_WORKER_ID|NODE_TEST_CONTEXT)$'}
      - {kind: binary_expression, regex: '^[\w.?]*(NODE_ENV|MODE) ===? .test.$|^typeof (jest|vi) [!=]'}

  test:
    kind: call_expression
    all:
      - has:
          field: function
          regex: '(?s)^(x?it|x?test|specify|Deno\.test)(\.(only|skip|concurrent|serial|failing|fails|each|for)\b.*)?$'
      - has:
          field: arguments
          all:
            - has: {nthChild: 1, pattern: $NAME}
            - has: *function_value
  test_code: {kind: if_statement, has: {field: condition, regex: 'import\.meta\.vitest'}}
  skip:
    any:
      - kind: call_expression
        has: {field: function, regex: '^(xit|xtest|(it|test)\.(skip|failing|fails))$'}
        not: {inside: {kind: if_statement, stopBy: end}}
      - {kind: pair, regex: '^(skip|todo): true$', inside: {inside: {kind: arguments, inside: {regex: '^(it|test)\('}}}}
  assertion:
    any:
      - all: [*asserts_a_condition, has: {field: arguments, has: {nthChild: 1, pattern: $CLAIM}}]
      - *expects_true
      # The whole of a chain such as `expect(a).not.toBe(b)`.
      - any: [kind: call_expression, kind: member_expression]
        regex: '^(expect(\.soft|\.poll|TypeOf)?\s*[(<]|(t\.)?assert\.\w|t\.(is|not|deep|like|throws|false|falsy|regex|snapshot|equal|same|strict|match|rejects|fail|pass|plan))|\.should\.'
        not:
          any:
            - inside: {kind: member_expression, field: object}
            - inside: {kind: call_expression, field: function}
            - has: {stopBy: end, kind: statement_block, regex: '\.should\.'}
            - *asserts_a_condition
      - {kind: throw_statement, inside: {kind: if_statement, stopBy: end}}
  helper_call:
    kind: call_expression
    has:
      field: function
      regex: '(?i)(^|\.)(assert|check|verify|expect|ensure|compare|(get|find)(all)?by|(deep)?(strict)?equal|throws|rejects)\w*$|^(test|run)[A-Z]\w*$'
      not: {regex: '^expect$'}
  group: {kind: parenthesized_expression, has: {nthChild: 1, pattern: $INNER}}
  both: {pattern: $LEFT && $RIGHT}
  either: {pattern: $LEFT || $RIGHT}
  comparison:
    any:
      - {kind: binary_expression, all: [*sides]}
      - pattern: expect($LEFT).$_($RIGHT)
      - pattern: expect($LEFT).to.$_($RIGHT)
      - kind: call_expression
        all:
          - has: {field: function, regex: '[eE]qual$|^t\.(is|same)$'}
          - has: {field: arguments, all: [has: {nthChild: 1, pattern: $LEFT}, has: {nthChild: 2, pattern: $RIGHT}]}
  weak_claim:
    any:
      - any: [kind: call_expression, kind: member_expression]
        any:
          - regex: '\.(toBeDefined|not\.toBe(Null|Undefined|NaN)|not\.toThrow(Error)?)\(\)$|\.to\.(exist|be\.ok|not\.throw\(\))$'
          - regex: '\.(toBeTypeOf|toBeInstanceOf|to\.be\.an?)\([^()]*\)$|\.not\.to(Be|Equal)\((null|undefined|""|'''')\)$'
          - regex: '\.to(Strict)?Equal\(expect\.any(thing)?\(\w*\)\)$|\.length\)\.toBeGreaterThan\(0\)$'
          - regex: '^(expect|assert\.\w+|t\.is)\(\s*typeof |^Array\.isArray\(|^(assert\.doesNot(Throw|Reject)|t\.notThrows\w*)\('
          - regex: '^(assert\.not\w*Equal|t\.not)\(.*, (null|undefined|""|''''|0)\)$|^[\w.]+\.length$'
      - any: [kind: call_expression, kind: binary_expression]
        regex: '^[^&|]* >=? 0$|\.toBeGreaterThan(OrEqual)?\(0\)$'
        not: {regex: '(?i)cmp|compare|index'}
      - kind: binary_expression
        regex: '^typeof [^&|]*$|^[^&|]*( !==? (null|undefined|""|'''')|\.length > 0| instanceof \w+)$'
      - {kind: identifier, not: {inside: {inside: {regex: '\.to(Be|Equal)\(true\)$', stopBy: {kind: expression_statement}}}}}
      - {kind: call_expression, inside: {kind: arguments, inside: {inside: {regex: '\.toBeTruthy$'}}}, not: {regex: '\.(test|includes|has\w*|is\w*|some|every|\w+With)\(|^(is|has)[A-Z]|By[A-Z]'}}
  empty_claim:
    any:
      - any: [kind: 'true', kind: string, kind: array, kind: object, kind: arrow_function]
      - {kind: number, not: {regex: ^0$}}
      - {kind: binary_expression, regex: '^[^&|]*\.(length|size) (>= 0|> -1)$'}
      - pattern: $A || !$A
      - pattern: $A === $B || $A !== $B
      - pattern: $A !== $B || $A === $B
      - kind: call_expression
        regex: '^t\.pass\(|\.(length|size)\)\.toBeGreaterThan(OrEqual\(0|\(-1)\)$|\.toContain\((""|'''')\)$|^expect\(\[(true, false|false, true)\]\)|^expect\((true|false|null|\d+)\)'
      # An `expect` without a matcher, or whose matcher is not called.
      - pattern: expect($_)
      - {kind: member_expression, regex: '\.to[A-Z]\w*$'}
  muted:
    any:
      - kind: statement_block
        inside: {kind: try_statement, field: body, has: {kind: catch_clause, not: {has: {stopBy: end, <<: *fails}}}}
      - {kind: statement_block, inside: {kind: if_statement, field: consequence, has: {field: condition, regex: '^\((false|0)\)$'}}}
      - inside: {kind: statement_block}
        follows: {kind: return_statement, stopBy: end}
        not: {kind: function_declaration}
      - {kind: call_expression, regex: '\.catch\(\(\w*\) => (\{\s*\}|undefined|null)\)$'}
      # A timer that the test does not wait for.
      - kind: call_expression
        has: {field: function, regex: '^set(Timeout|Immediate)$'}
        not: {regex: '\b(done|resolve|end|cb|next)\b'}
  optional:
    any:
      - kind: if_statement
        not:
          any:
            - has: {kind: else_clause}
            - has: {stopBy: end, any: [kind: throw_statement, {kind: call_expression, regex: '^[\w.]*fail\('}]}
      # Nothing fails if nothing is thrown.
      - kind: catch_clause
        inside:
          not:
            any:
              - has: {field: body, has: {stopBy: end, <<: *fails}}
              - follows: {regex: '^(expect\.(assertions|hasAssertions)|t\.plan)\(', stopBy: end}
  loop:
    any:
      - {kind: for_in_statement, has: {field: right, pattern: $VALUE}}
      - pattern: $VALUE.forEach($$$)
  mock:
    any:
      - kind: call_expression
        all:
          - has: {field: function, regex: '(^|\.)spyOn$'}
          - *second_argument
        any:
          - inside: {kind: member_expression, regex: '\.(mock(Return|Resolved|Rejected|Implementation)\w*|and)$'}
          - inside:
              kind: variable_declarator
              all:
                - has: {field: name, pattern: $ALIAS}
                - inside: {precedes: {regex: '^\w+\.mock(Return|Resolved|Implementation)', stopBy: end}}
      - kind: call_expression
        all:
          - has: {field: function, regex: '(^|\.)(stub|replace|mock\.method)$'}
          - *second_argument
      - pattern: $_.mocked($TARGET).$_($$$)
      - kind: member_expression
        all:
          - has: {field: object, any: [kind: identifier, kind: member_expression], pattern: $TARGET}
          - has: {field: property, regex: '^mock(Return|Resolved|Implementation)'}
      - kind: assignment_expression
        all: [has: {field: left, pattern: $TARGET}, has: {field: right, any: [*a_mock, *function_value]}]
      - {kind: variable_declarator, all: [has: {field: name, pattern: $TARGET}, has: {field: value, <<: *a_mock}]}
      - {kind: pair, all: [has: {field: key, pattern: $TARGET}, has: {field: value, <<: *a_mock}]}
  module_mock:
    kind: call_expression
    all:
      - has: {field: function, regex: '^(vi|jest)\.(mock|doMock|unstable_mockModule)$|mock\.module$'}
      - *first_argument

  nothing:
    any:
      - kind: empty_statement
      - {kind: expression_statement, regex: '^void \w+;?$'}
      - kind: return_statement
        regex: '^return( (null|undefined|true|false|0|""|''''|\[\]|\{\})( as [^;]+)?)?;?$'
      - any: [kind: 'null', kind: undefined, kind: array, kind: string, kind: parenthesized_expression]
        regex: '^(null|undefined|\[\]|""|''''|\(\{\}\))$'
  unfinished:
    kind: throw_statement
    regex: '(?i)not[ _]?(yet )?implemented|unimplemented|\btodo\b|\bstub\b|coming soon'
  abstract:
    any:
      # By custom, an underscore says that an interface demands the parameter.
      - {kind: method_definition, has: {field: parameters, regex: '^\(\s*_'}}
      - kind: abstract_class_declaration
      - {kind: class_declaration, has: {field: name, regex: '^(Base|Abstract|Null|No[oO]p)|Base$'}}
      - {kind: method_definition, has: {field: name, regex: ^constructor$}}
      - {kind: pair, has: {field: key, regex: '^on[A-Z]'}}
      - {any: [kind: variable_declarator, kind: function_declaration], has: {field: name, regex: '(?i)noop|^default'}}
  returned:
    any:
      - {inside: {kind: return_statement}, nthChild: 1}
      - {inside: {kind: arrow_function, field: body}, not: {kind: statement_block}}
  unchanged:
    inside: {any: [kind: return_statement, kind: arrow_function]}
    regex: '^(\w+(\.slice\(\))?|\[\.\.\.\w+\]|\{ ?\.\.\.\w+ ?\}|(Array\.from|Promise\.resolve)\(\w+\))$'
  logging: {kind: expression_statement, regex: '^(console|log|logger)\.(log|debug|info|warn)\('}
  not_mutated:
    any:
      - {kind: call_expression, has: {field: function, regex: '^(console|log|logger|debug)\b'}}
      - kind: type_annotation
      - {kind: if_statement, has: {field: condition, regex: 'process\.platform'}}

suppression: >-
  (?x) @ts-(?:ignore|nocheck|expect-error)
  | \b(?:eslint|oxlint|tslint|stylelint)[-:]disable[\w-]* (?:[ ]+(?!--)[\w@/-]+,?)*
  | \beslint[ ]+[\w@/-]+:[ ]*\W?(?:off|0)
  | \b(?:biome-ignore|deno-lint-ignore)[\w-]* (?:[ ]+[\w/-]+)?
  | \b(?:istanbul|c8|v8)[ ]+ignore(?![ ]+(?:stop|end)) | node:coverage[ ]+(?:disable|ignore)
  | \$Flow(?:FixMe|Ignore) | @noflow | jshint[ ]+ignore | NOSONAR | nosemgrep
strictness: '(@ts-check)\b'
usual_in_tests: '@ts-(expect-error|ignore)|-line +\S|biome-ignore '

runners: [jest, vitest, node, mocha, ava, tap, bun]
build_error: 'error\W+TS\d+|\bSyntaxError\b|Transform failed'
leaves_builds: true
# The rest of the body stays, and the compiler takes it to be reachable, so that no name becomes unused.
empty:
  - rule: &statement {inside: {kind: statement_block}}
    suffixes: &typescript [.ts, .tsx, .mts, .cts]
    text: if (Math.PI) return undefined as never; $TEXT
  - {rule: *statement, text: if (Math.PI) return; $TEXT}
  - rule: &expression {inside: {kind: arrow_function}}
    suffixes: *typescript
    text: 'Math.PI ? (undefined as never) : $TEXT'
  - {rule: *expression, text: 'Math.PI ? undefined : $TEXT'}
pass_through:
  - {rule: *statement, suffixes: *typescript, text: if (Math.PI) return $ARGUMENT as never; $TEXT}
  - {rule: *statement, text: if (Math.PI) return $ARGUMENT; $TEXT}
blank:
  crash: '\bTypeError\b|\bundefined(\s+-| !==| to [a-z ]+) (\[\]|''''|\+?0\b)'
  rewrites:
    - suffixes: *typescript
      text: '(((v: any) => Array.isArray(v) ? [] : ({string: "", number: 0} as any)[typeof v])($TEXT) as never)'
    - text: '((v) => Array.isArray(v) ? [] : ({string: "", number: 0})[typeof v])($TEXT)'
mutants:
  - {rule: {regex: '^<$', inside: &operation {kind: binary_expression}}, text: <=}
  - {rule: {regex: '^<=$', inside: *operation}, text: <}
  - {rule: {regex: '^>$', inside: *operation}, text: '>='}
  - {rule: {regex: '^>=$', inside: *operation}, text: '>'}
  - {rule: {inside: {kind: if_statement, field: condition}}, text: (false && $TEXT)}
  - {rule: {regex: '^&&$', inside: *operation}, text: '||'}
  - {rule: {regex: '^\|\|$', inside: *operation}, text: '&&'}
  - {rule: {regex: '^===$', inside: *operation}, text: '!=='}
  - {rule: {regex: '^[+*]$', inside: *operation}, text: '-'}
  - {rule: {regex: '^-$', inside: *operation}, text: +}
  - {rule: {kind: 'true'}, text: 'false'}
  - {rule: {kind: 'false'}, text: 'true'}
