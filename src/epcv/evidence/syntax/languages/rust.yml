# `Role` and `Language`, in ../language.py, say what each key means.
shared:
  - &name {has: {field: name, pattern: $NAME}}
  - &body {has: {field: body, pattern: $BODY}}
  - &sides {all: [has: {field: left, pattern: $LEFT}, has: {field: right, pattern: $RIGHT}]}
  - &attributes {not: {any: [kind: attribute_item, kind: line_comment, kind: block_comment]}}
  - &test_function
    kind: function_item
    follows: {kind: attribute_item, regex: '^#\[(\w+::)*(test|rstest|test_case)\b', stopBy: *attributes}
  - &string {any: [kind: string_literal, kind: raw_string_literal, kind: char_literal]}
  - &number {any: [kind: integer_literal, kind: float_literal]}

# The grammar does not parse a macro's arguments, so these are read as calls and as a slice.
read_as:
  '\b(assert|assert_eq|assert_ne)!\(': '\1_('
  '\bvec!\[': '   &['

roles:
  comment: {any: [kind: line_comment, kind: block_comment]}
  string: *string
  number: *number
  name: {any: [kind: identifier, kind: self]}
  block: {kind: block}
  function: {kind: function_item, all: [*name, *body]}
  parameter: {kind: identifier, inside: {kind: parameter, field: pattern}}
  binding:
    any:
      - {kind: let_declaration, all: [has: {field: pattern, pattern: $NAME}, has: {field: value, pattern: $VALUE}]}
      - {any: [kind: const_item, kind: static_item], all: [*name, has: {field: value, pattern: $VALUE}]}
      - any: [kind: assignment_expression, kind: compound_assignment_expr]
        all: [has: {field: left, pattern: $NAME}, has: {field: right, pattern: $VALUE}]
  call:
    any:
      - kind: call_expression
        has:
          field: function
          any:
            - {kind: identifier, pattern: $NAME}
            - {kind: scoped_identifier, all: [*name]}
            - {kind: field_expression, has: {field: field, pattern: $NAME}}
            - {kind: generic_function, has: {field: function, pattern: $NAME}}
      - {kind: macro_invocation, has: {field: macro, pattern: $NAME}}

  branch:
    any:
      - kind: if_expression
        all: [has: {field: condition, pattern: $CONDITION}, has: {field: consequence, pattern: $RESULT}]
      - {kind: match_arm, has: {regex: '^=>$', pattern: $$THEN}}
      - pattern: $_.replace($CONDITION, $RESULT)
      - pattern: $_.find($CONDITION)
      - pattern: $_.rfind($CONDITION)
      - pattern: $_.strip_prefix($CONDITION)
      - pattern: $_.strip_suffix($CONDITION)
      - pattern: $_.starts_with($CONDITION)
      - pattern: $_.ends_with($CONDITION)
      - pattern: $_.contains($CONDITION)
      - pattern: $CONDITION
        inside: {any: [kind: block, kind: let_declaration]}
        any:
          - {kind: macro_invocation, regex: '^matches!'}
          - {kind: binary_expression, has: {field: operator, regex: '^([=!]=|&&|\|\|)$'}}
  not_an_input:
    any: [*string, *number]
    not: {inside: {kind: binary_expression, inside: {inside: {regex: '\)\.abs$'}}}}
    inside:
      any:
        - {kind: binary_expression, has: {field: operator, regex: '^([<>]=?|[-+*/%&|]|<<|>>)$'}}
        - kind: index_expression
        - kind: range_expression
        - kind: range_pattern
        - {kind: token_tree, inside: {regex: '^cfg!', stopBy: {kind: block}}}
        - {kind: arguments, inside: {has: {field: function, regex: '\b(get|var|var_os|split\w*|join|trim\w*|expect)$'}}}
  conjunction: {any: [pattern: $_ && $_, kind: tuple_pattern, kind: slice_pattern]}
  exclusion: {kind: binary_expression, has: {field: operator, regex: '^!=$'}}
  refusal:
    any: [kind: return_expression, kind: call_expression, kind: macro_invocation]
    regex: '^(return )?(Err\(|panic!|bail!)'
  table: {kind: array_expression}
  lookup:
    any:
      - pattern: $TABLE.iter()
      - pattern: $TABLE.into_iter()
      - pattern: $TABLE.get($_)
      - pattern: $TABLE.contains($_)
      - {kind: for_expression, has: {field: value, pattern: $TABLE}}
  test_detection:
    any:
      - {kind: macro_invocation, regex: '^cfg!\((not\()?test\)+$'}
      - {kind: attribute_item, regex: '^#\[cfg\(not\(test\)\)\]$', precedes: {not: {kind: use_declaration}}}

  test: {all: [*test_function, *name]}
  test_code:
    any:
      - *test_function
      - any: [kind: mod_item, kind: function_item, kind: impl_item]
        follows: {kind: attribute_item, regex: '^#\[cfg\((all\()?test\b', stopBy: *attributes}
  skip:
    kind: identifier
    inside:
      kind: function_item
      field: name
      follows: {kind: attribute_item, regex: '^#\[ignore\b', stopBy: *attributes}
  assertion:
    any:
      - kind: call_expression
        all: [has: {field: function, regex: ^assert_$}, has: {field: arguments, has: {nthChild: 1, pattern: $CLAIM}}]
      - {kind: call_expression, has: {field: function, regex: '^assert_(eq|ne)_$|\.(unwrap_err|expect_err)$'}}
      # A macro of the project's own may well assert.
      - kind: macro_invocation
        not: {has: {field: macro, regex: '^(e?print(ln)?|dbg|format|write(ln)?|vec|matches|concat|include_\w+|json|env|cfg)$'}}
      - kind: identifier
        inside:
          kind: function_item
          field: name
          follows: {kind: attribute_item, regex: '^#\[should_panic', stopBy: *attributes}
  helper_call:
    kind: call_expression
    has: {field: function, regex: '(^|[.:_])(assert|check|verify|ensure|compare|test|run_test|expect_)\w*(::<.*>)?$'}
  group: {kind: parenthesized_expression, has: {nthChild: 1, pattern: $INNER}}
  both: {pattern: $LEFT && $RIGHT}
  either: {pattern: $LEFT || $RIGHT}
  comparison:
    any:
      - {kind: binary_expression, all: [*sides]}
      - kind: call_expression
        all:
          - has: {field: function, regex: '^assert_(eq|ne)_$'}
          - has: {field: arguments, all: [has: {nthChild: 1, pattern: $LEFT}, has: {nthChild: 2, pattern: $RIGHT}]}
  weak_claim:
    any:
      - {kind: call_expression, regex: '\.is_(ok|some)\(\)$'}
      - {kind: unary_expression, regex: '(?s)^!.*\.is_empty\(\)$'}
      - {kind: binary_expression, regex: '^[^&|]*\.len\(\) (> 0|>= 1)$'}
      - {kind: binary_expression, regex: '^[^&|]* >=? 0(\.0)?$', not: {regex: '(?i)cmp|compare'}}
      - {kind: call_expression, regex: '^assert_ne_\(.*, (""|0|0\.0|None)\)$'}
      - {kind: macro_invocation, regex: '^matches!\(.*, (Ok|Some)\(_\)\)$'}
  empty_claim:
    any:
      - {kind: boolean_literal, regex: ^true$}
      - {kind: binary_expression, regex: '^[^&|]*\.len\(\) >= 0$'}
      - {kind: macro_invocation, regex: '^matches!\(.*, (_|Ok\(_\) \| Err\(_\)|Err\(_\) \| Ok\(_\)|Some\(_\) \| None|None \| Some\(_\))\)$'}
      - pattern: $A || !$A
      - pattern: $A.is_ok() || $A.is_err()
      - pattern: $A.is_err() || $A.is_ok()
      - pattern: $A.is_some() || $A.is_none()
      - pattern: $A.is_none() || $A.is_some()
  muted:
    any:
      - {kind: block, inside: {kind: if_expression, field: consequence, has: {field: condition, regex: ^false$}}}
      - {inside: {kind: block}, follows: {kind: expression_statement, regex: '^return\b', stopBy: end}}
      - {kind: let_declaration, regex: '^let _\w* = [\w:]*catch_unwind\('}
  optional:
    kind: if_expression
    not:
      any:
        - has: {kind: else_clause}
        - has: {stopBy: end, kind: macro_invocation, regex: '^(panic|unreachable)!'}
  loop: {kind: for_expression, has: {field: value, pattern: $VALUE}}
  mock:
    kind: let_declaration
    all: [has: {field: pattern, pattern: $TARGET}, has: {field: value, kind: closure_expression}]

  nothing:
    any:
      - {kind: let_declaration, regex: '^let _ = [\w&(), ]+;$', not: {regex: '\w\('}}
      - inside: {any: [kind: block, kind: let_declaration, kind: for_expression]}
        regex: '^(return )?((Ok|Some)\()?(None|true|false|0|0\.0|""|\(\)|\s*&?\[\]|(String|Vec|HashMap)::new\(\)|Default::default\(\))\)?;?$'
  unfinished:
    any:
      - {kind: macro_invocation, has: {field: macro, regex: '^(todo|unimplemented)$'}}
      - any: [kind: macro_invocation, kind: call_expression]
        regex: '^(panic!|bail!|Err)\(.*(?i:not (yet )?implemented|"todo\b)'
  abstract:
    any:
      - kind: trait_item
      # By custom, an underscore says that an interface demands the parameter.
      - {kind: function_item, has: {field: parameters, regex: 'self,\s*_'}, inside: {inside: {has: {field: trait, regex: .}}}}
      - {kind: impl_item, has: {field: type, regex: '^(No[oO]?p|Null|Dummy)'}}
      - {kind: function_item, follows: {kind: attribute_item, regex: '^#\[cfg\(', stopBy: *attributes}}
  annotation: {any: [kind: attribute_item, kind: inner_attribute_item]}
  returned:
    any:
      - inside: {kind: return_expression}
        nthChild: 1
      - inside: {kind: block, inside: {kind: function_item}}
        nthChild: {position: 1, reverse: true}
        not: {regex: ';$'}
  unchanged:
    inside: {any: [kind: block, kind: return_expression]}
    regex: '^((Ok|Some|String::from)\()?\w+(\.(to_string|to_owned|to_vec|clone)\(\))?\)?$'
  logging: {kind: expression_statement, regex: '^(e?println|(log::)?(debug|info|warn))!'}
  not_mutated:
    any:
      - {kind: function_item, has: {field: name, regex: ^main$}}
      - {kind: impl_item, has: {field: trait, regex: '\b(Debug|Drop)$'}}
      # Code for another platform, or behind a feature, may not be built at all.
      - any: [kind: function_item, kind: impl_item, kind: mod_item]
        follows: {kind: attribute_item, regex: '^#\[cfg\(', stopBy: *attributes}

suppression: >-
  (?x) (?: (?<=\#\[) | (?<=\#!\[) | (?<=,[ ]) ) (?:allow|expect)\( [\w:,\s]+ (?:\)|(?==))
  | coverage\(off\) | no_coverage | tarpaulin(?:_include|::skip) | mutants::skip | (?:LCOV|GRCOV)_EXCL_(?:LINE|START)
strictness: '^#!\[(?:deny|forbid)\(([\w:,\s]+)\)'
usual_in_tests: 'deprecated|clippy::\w'

runners: [cargo, nextest]
build_error: 'could not compile'
leaves_builds: true
# The rest of the body stays, so that nothing becomes unused. Where no value builds, a panic shows whether it is called.
empty:
  - rule: {inside: {inside: {kind: function_item, has: {field: return_type, regex: '^[\w:]*Result\b'}}}}
    text: if true { return Ok(Default::default()); } $TEXT
  - rule: {inside: {inside: {kind: function_item, not: {has: {field: return_type, regex: '^[\w:]*Result\b'}}}}}
    text: if true { return Default::default(); } $TEXT
  - text: if true { panic!(); } $TEXT
pass_through:
  - text: if true { return $ARGUMENT.to_owned().into(); } $TEXT
mutants:
  - {rule: {regex: '^<$', inside: &operation {kind: binary_expression}}, text: <=}
  - {rule: {regex: '^<=$', inside: *operation}, text: <}
  - {rule: {regex: '^>$', inside: *operation}, text: '>='}
  - {rule: {regex: '^>=$', inside: *operation}, text: '>'}
  - {rule: {inside: {kind: if_expression, field: condition}, not: {regex: '\blet\b'}}, text: false && ($TEXT)}
  - {rule: {regex: '^&&$', inside: *operation}, text: '||'}
  - {rule: {regex: '^\|\|$', inside: *operation}, text: '&&'}
  - {rule: {regex: '^==$', inside: *operation}, text: '!='}
  - {rule: {regex: '^[-*]$', inside: *operation}, text: +}
  - {rule: {kind: boolean_literal, regex: ^true$}, text: 'false'}
  - {rule: {kind: boolean_literal, regex: ^false$}, text: 'true'}
