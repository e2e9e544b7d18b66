# `Role` and `Language`, in ../language.py, say what each key means.
# A Go test states when it fails, so each claim here is the condition of failure, and `both` is `||`.
shared:
  - &name {has: {field: name, pattern: $NAME}}
  - &body {has: {field: body, pattern: $BODY}}
  - &sides {all: [has: {field: left, pattern: $LEFT}, has: {field: right, pattern: $RIGHT}]}
  - &fails
    kind: call_expression
    has: {field: function, regex: '^(t|tt|tb|b|f|c|\w+\.t|\w+\.T\(\))\.(Error|Fatal|Fail)(f|Now)?$'}
  - &fails_at_once
    kind: block
    has: {kind: statement_list, has: {kind: expression_statement, has: *fails}}
  - &string {any: [kind: interpreted_string_literal, kind: raw_string_literal, kind: rune_literal]}
  - &number {any: [kind: int_literal, kind: float_literal]}

roles:
  comment: {kind: comment}
  string: {all: [*string], not: {inside: {kind: import_spec}}}
  number: *number
  name: {kind: identifier}
  block: {any: [kind: block, kind: statement_list]}
  function:
    any:
      - {any: [kind: function_declaration, kind: method_declaration], all: [*name, *body]}
      - {kind: func_literal, all: [*body, inside: {inside: {kind: var_spec, all: [*name]}}]}
      - kind: func_literal
        all: [*body, inside: {inside: {kind: short_var_declaration, has: {field: left, pattern: $NAME}}}]
  parameter:
    kind: identifier
    inside:
      any: [kind: parameter_declaration, kind: variadic_parameter_declaration]
      not: {inside: {inside: {kind: method_declaration, field: receiver}}}
  type:
    any:
      - kind: function_type
      - {kind: parameter_list, inside: {field: result, regex: .}}
  binding:
    any:
      - any: [kind: short_var_declaration, kind: assignment_statement, kind: range_clause]
        all:
          - has: {field: left, has: {nthChild: 1, pattern: $NAME}}
          - has: {field: right, pattern: $VALUE}
      - {any: [kind: var_spec, kind: const_spec], all: [*name, has: {field: value, pattern: $VALUE}]}
  call:
    kind: call_expression
    has:
      field: function
      any:
        - {kind: identifier, pattern: $NAME}
        - {kind: selector_expression, has: {field: field, pattern: $NAME}}

  branch:
    any:
      - kind: if_statement
        all: [has: {field: condition, pattern: $CONDITION}, has: {field: consequence, pattern: $RESULT}]
      - {kind: expression_case, has: {regex: '^:$', pattern: $$THEN}}
      - kind: call_expression
        all:
          - has: {field: function, regex: '^strings\.Replace(All)?$'}
          - has: {field: arguments, all: [has: {nthChild: 2, pattern: $CONDITION}, has: {nthChild: 3, pattern: $RESULT}]}
      - kind: call_expression
        all:
          - has: {field: function, regex: '^strings\.((Last)?Index|Cut\w*|Has(Pre|Suf)fix|Contains|EqualFold)$'}
          - has: {field: arguments, has: {nthChild: 2, pattern: $CONDITION}}
      - kind: call_expression
        all:
          - has: {field: function, regex: '^strings\.NewReplacer$'}
          - has: {field: arguments, all: [has: {nthChild: 1, pattern: $CONDITION}, has: {nthChild: 2, pattern: $RESULT}]}
      - any: [kind: return_statement, kind: short_var_declaration]
        has: {has: {kind: binary_expression, pattern: $CONDITION, has: {field: operator, regex: '^([=!]=|&&|\|\|)$'}}}
  not_an_input:
    any: [*string, *number]
    not: {inside: {kind: binary_expression, inside: {inside: {regex: '^math\.Abs\('}}}}
    inside:
      any:
        - {kind: binary_expression, has: {field: operator, regex: '^([<>]=?|[-+*/%&|]|<<|>>)$'}}
        - kind: index_expression
        - kind: slice_expression
        - {kind: argument_list, inside: {has: {field: function, regex: '\.(Get|Getenv|Lookup|Split|Join|Trim\w*)$'}}}
  conjunction: {kind: binary_expression, has: {field: operator, regex: '^&&$'}}
  exclusion: {kind: binary_expression, has: {field: operator, regex: '^!=$'}}
  refusal:
    any:
      - {kind: return_statement, regex: '\b(errors\.New|Errorf)\('}
      - {kind: expression_statement, regex: '^panic\('}
  table: {kind: literal_value, inside: {kind: composite_literal, has: {field: type, regex: '^(map)?\['}}}
  lookup:
    any:
      - {kind: index_expression, has: {field: operand, pattern: $TABLE}}
      - {kind: range_clause, has: {field: right, pattern: $TABLE}}
  test_detection:
    any:
      - {kind: call_expression, regex: '^(testing\.Testing\(\)|flag\.Lookup\("test\.\w+"\))$'}
      - {kind: call_expression, regex: '^strings\.\w+\(os\.Args\[0\], "\.test"\)$'}

  test:
    any: [kind: function_declaration, kind: method_declaration]
    has: {field: name, regex: '^Test', pattern: $NAME, not: {regex: ^TestMain$}}
  skip:
    kind: expression_statement
    regex: '^t\.Skip(f|Now)?\('
    inside: {inside: {inside: {kind: function_declaration}}}
  assertion:
    any:
      - kind: if_statement
        all: [has: {field: condition, pattern: $CLAIM}, has: {field: consequence, <<: *fails_at_once}]
      - all: [*fails]
        not: {inside: {inside: {inside: {kind: block, inside: {kind: if_statement, field: consequence}}}}}
      - {kind: call_expression, has: {field: function, regex: '^(assert|require|is|qt|s|suite)\.[A-Z]|^(g\.)?Expect\('}}
  helper_call:
    kind: call_expression
    any:
      - has: {field: arguments, has: {kind: identifier, regex: '^(t|tb)$'}}
      - has: {field: function, regex: '^t\.Run$'}
        not: {has: {field: arguments, has: {kind: func_literal}}}
  group:
    any:
      - {kind: parenthesized_expression, has: {nthChild: 1, pattern: $INNER}}
      - {kind: unary_expression, regex: '^!(reflect\.DeepEqual|\w+\.Equal)\(', has: {field: operand, pattern: $INNER}}
  both: {kind: binary_expression, all: [*sides, has: {field: operator, regex: '^\|\|$'}]}
  either:
    kind: binary_expression
    all: [*sides, has: {field: operator, regex: '^&&$'}]
    # With `err != nil && !tc.wantErr`, one side only says when the other applies.
    not: {regex: '\b(nil|ok)\b|""'}
  comparison:
    any:
      - {kind: binary_expression, all: [*sides]}
      - kind: call_expression
        all:
          - has: {field: function, regex: 'Equal\w*$'}
          - has:
              field: arguments
              any:
                - all: [has: {nthChild: 1, regex: ^t$}, has: {nthChild: 2, pattern: $LEFT}, has: {nthChild: 3, pattern: $RIGHT}]
                - all: [has: {nthChild: 1, pattern: $LEFT}, has: {nthChild: 2, pattern: $RIGHT}]
  weak_claim:
    any:
      # Where the error is all that a call returns, it is the result.
      - kind: binary_expression
        regex: '^(err\d?|r|recover\(\)) != nil$'
        not:
          inside:
            any:
              - has: {field: initializer, regex: '^err :?= '}
              - follows: {regex: '^err :?= '}
      - {kind: binary_expression, regex: '^[^&|]*( == (nil|"")|^len\(.*\) (== 0|< 1))$|^len\([^&|]*\) (== 0|< 1)$', not: {regex: '(?i)err\w* == nil|^(r|recover\(\)) == nil'}}
      - {kind: binary_expression, regex: '^[^&|]* <=? 0$', not: {regex: '(?i)cmp|compare|index'}}
      - {kind: binary_expression, regex: '^(reflect\.TypeOf|fmt\.Sprintf\("%T")'}
      - {kind: call_expression, has: {field: function, regex: '\.(NotNil|NotEmpty|NoError|NotPanics|IsType|NotZero)$'}}
  empty_claim:
    any:
      - kind: 'false'
      - {kind: binary_expression, regex: '^len\([^&|]*\) < 0$|^false && | && false$'}
      - {kind: unary_expression, regex: '^!true$|^!strings\.(Contains|HasPrefix|HasSuffix)\(.*, ""\)$'}
      - {kind: call_expression, regex: '^\w+\.(True\(t, true|False\(t, false)\b'}
      - kind: binary_expression
        any:
          - pattern: $A && !$A
          - pattern: $A == $B && $A != $B
          - pattern: $A != $B && $A == $B
  muted:
    any:
      - {kind: block, inside: {kind: if_statement, field: consequence, has: {field: condition, kind: 'false'}}}
      - {inside: {kind: statement_list}, follows: {kind: return_statement, stopBy: end}}
  loop: {kind: for_statement, has: {kind: range_clause, has: {field: right, pattern: $VALUE}}}
  mock:
    kind: assignment_statement
    all:
      - has: {field: left, pattern: $TARGET}
      - has: {field: right, has: {kind: func_literal}}

  nothing:
    any:
      - {kind: assignment_statement, regex: '^_(, _)* = [\w, ]+$'}
      - {kind: return_statement, regex: '^return( (nil|true|false|0|""|Nil|&?[\w.\[\]]+\{\}),?)*$'}
      - {any: [kind: composite_literal, kind: expression_list], regex: '(?s)^(\[\]|map\[).*\{\s*\}$', not: {has: {stopBy: end, kind: literal_element}}}
  unfinished:
    any: [kind: return_statement, kind: expression_statement]
    regex: '^(panic\(|return )[^\n]*(?i:not ?(yet )?implemented|unimplemented|"todo\b|"stub\b)'
  abstract:
    kind: method_declaration
    any:
      - has: {field: receiver, regex: '(?i)no?op|null|discard|unimplemented|dummy'}
      # By custom, an underscore says that an interface demands the parameter.
      - has: {field: parameters, regex: '^\(\s*_'}
  returned: {kind: expression_list, inside: {kind: return_statement}}
  unchanged: {kind: expression_list, regex: '^(\w+|slices\.Clone\(\w+\))(, (nil|true))?$'}
  logging: {kind: expression_statement, regex: '^(fmt\.Print|(log|slog|logger)\.(Print|Debug|Info|Warn))'}
  not_mutated:
    any:
      - {kind: function_declaration, has: {field: name, regex: ^main$}}
      - {kind: call_expression, has: {field: function, regex: '^(log|slog|logger)\.'}}
      # Code for another platform, or behind a tag, may not be built at all.
      - {kind: source_file, has: {kind: comment, regex: '^//go:build '}}

suppression: >-
  (?x) \bnolint\b (?::[\w,-]+)? | lint:(?:file-)?ignore (?:[ ]+[\w,]+)? | \#nosec\b | gosec:disable
  | revive:disable[\w:-]* | coverage[-:]ignore | go:build[ ]+ignore | NOSONAR | nosemgrep
usual_in_tests: 'nolint:|lint:ignore|#nosec'

runners: [go]
build_error: '\[(build|setup) failed\]'
# After a recovered panic, a function returns zero values, whatever its types. The rest stays, to use the imports.
empty:
  - text: defer func() { _ = recover() }(); panic(0); $TEXT
pass_through:
  - text: if true { return $ARGUMENT }; $TEXT
mutants:
  - {rule: {regex: '^<$', inside: &operation {kind: binary_expression}}, text: <=}
  - {rule: {regex: '^<=$', inside: *operation}, text: <}
  - {rule: {regex: '^>$', inside: *operation}, text: '>='}
  - {rule: {regex: '^>=$', inside: *operation}, text: '>'}
  - rule: {inside: {kind: if_statement, field: condition}, not: {regex: '^err != nil$'}}
    text: false && ($TEXT)
  - {rule: {regex: '^&&$', inside: *operation}, text: '||'}
  - {rule: {regex: '^\|\|$', inside: *operation}, text: '&&'}
  - {rule: {regex: '^==$', inside: *operation}, text: '!='}
  - {rule: {regex: '^\*$', inside: *operation}, text: +}
  - {rule: {regex: '^-$', inside: *operation}, text: +}
  - {rule: {kind: 'true'}, text: 'false'}
  - {rule: {kind: 'false'}, text: 'true'}
