# `Role` and `Language`, in ../language.py, say what each key means.
shared:
  - &name {has: {field: name, pattern: $NAME}}
  - &body {has: {field: body, pattern: $BODY}}
  - &left {has: {nthChild: 1, pattern: $LEFT}}
  - &right {has: {nthChild: {position: 1, reverse: true}, pattern: $RIGHT}}
  - &first_two_arguments
    has:
      field: arguments
      all:
        - has: {nthChild: 1, pattern: $LEFT}
        - has: {nthChild: 2, pattern: $RIGHT}
  - &asserts_a_condition {kind: call, has: {field: function, regex: '\.assert(True|_)$'}}
  - &fails {kind: call, has: {field: function, regex: '^(self|pytest)\.fail$'}}
  - &a_mock {kind: call, has: {field: function, regex: '(Mock|create_autospec|stub)$'}}

roles:
  comment: {kind: comment}
  docstring: {kind: expression_statement, has: {kind: string}}
  string: {kind: string, not: {inside: {kind: expression_statement}}}
  number: {any: [kind: integer, kind: float]}
  name:
    kind: identifier
    not:
      any:
        - inside: {kind: attribute, field: attribute}
        - inside: {kind: keyword_argument, field: name}
  block: {kind: block}
  function: {kind: function_definition, all: [*name, *body]}
  parameter:
    kind: identifier
    not: {regex: ^(self|cls)$}
    any:
      - inside: {any: [kind: parameters, kind: typed_parameter]}
      - inside: {any: [kind: default_parameter, kind: typed_default_parameter], field: name}
      - inside: {any: [kind: list_splat_pattern, kind: dictionary_splat_pattern]}
  binding:
    any:
      - any: [kind: assignment, kind: augmented_assignment, kind: for_statement, kind: for_in_clause]
        all: [has: {field: left, pattern: $NAME}, has: {field: right, pattern: $VALUE}]
      - {kind: named_expression, all: [*name, has: {field: value, pattern: $VALUE}]}
  call:
    kind: call
    has:
      field: function
      any:
        - {kind: identifier, pattern: $NAME}
        - {kind: attribute, has: {field: attribute, pattern: $NAME}}

  branch:
    any:
      - any: [kind: if_statement, kind: elif_clause]
        all: [has: {field: condition, pattern: $CONDITION}, has: {field: consequence, pattern: $RESULT}]
      - pattern: $RESULT if $CONDITION else $_
      - {kind: case_clause, has: {regex: '^:$', pattern: $$THEN}}
      - pattern: $_.replace($CONDITION, $RESULT)
      - pattern: re.sub($CONDITION, $RESULT, $$$)
      - kind: call
        all:
          - has: {field: function, regex: '\.(r?(find|index|partition)|(starts|ends)with|remove(pre|suf)fix)$'}
          - has: {field: arguments, has: {nthChild: 1, pattern: $CONDITION}}
      - {kind: assignment, has: {field: right, any: [kind: comparison_operator, kind: boolean_operator], regex: '==', pattern: $CONDITION}}
      - kind: return_statement
        has: {any: [kind: comparison_operator, kind: boolean_operator], pattern: $CONDITION}
  not_an_input:
    any: [kind: string, kind: integer, kind: float]
    not: {inside: {kind: binary_operator, inside: {inside: {regex: '^abs\('}}}}
    inside:
      any:
        - {kind: comparison_operator, has: {regex: '^[<>]=?$'}}
        - {kind: tuple, inside: {kind: comparison_operator, has: {regex: '^[<>]=?$'}}}
        - kind: subscript
        - kind: slice
        - kind: binary_operator
        - kind: argument_list
          inside: {has: {field: function, regex: '(attr|\.get|\.pop|getenv|split|strip|join|code)$'}}
  conjunction: {pattern: $_ and $_}
  exclusion: {kind: comparison_operator, has: {regex: '^(!=|not in)$'}}
  refusal: {kind: raise_statement}
  table: {any: [kind: dictionary, kind: list, kind: tuple, kind: set]}
  lookup:
    any:
      - pattern: $TABLE[$_]
      - pattern: $TABLE.get($$$)
      - pattern: $TABLE.items()
      - pattern: $_ in $TABLE
      - {any: [kind: for_statement, kind: for_in_clause], has: {field: right, pattern: $TABLE}}
  test_detection:
    any:
      - {kind: string, regex: '^.PYTEST_(CURRENT_TEST|VERSION).$'}
      - {kind: comparison_operator, regex: '^.(pytest|unittest). (not )?in sys\.(modules|argv)'}
      - {kind: call, regex: '\.startswith\(.test_?.\)$', has: {field: function, regex: 'co_name|\.function\b'}}

  test:
    any:
      - kind: function_definition
        has: {field: name, regex: ^test, pattern: $NAME}
        not: {inside: {any: [kind: decorated_definition]}}
      - kind: decorated_definition
        has: {field: definition, kind: function_definition, has: {field: name, regex: ^test, pattern: $NAME}}
        not: {has: {kind: decorator, regex: 'fixture|\.command|\.route'}}
    not: {inside: {kind: function_definition, stopBy: end}}
  skip:
    any:
      - {kind: decorator, regex: '^@[\w.]*\b(skip|expectedFailure)\b|skip[iI]f\(True\b'}
      - {kind: decorator, regex: '^@[\w.]*\bxfail(\((reason|strict=False)[^\n]*)?$', not: {regex: strict=True}}
      - kind: expression_statement
        regex: '^(pytest\.(skip|xfail)|self\.skipTest)\('
        inside: {inside: {kind: function_definition}}
  assertion:
    any:
      - {kind: assert_statement, has: {nthChild: 1, pattern: $CLAIM}}
      - all: [*asserts_a_condition, has: {field: arguments, has: {nthChild: 1, pattern: $CLAIM}}]
      - kind: call
        has: {field: function, regex: '(^|\.)(assert[A-Z_]\w*|raises|warns|deprecated_call)$'}
        not: *asserts_a_condition
      - *fails
      - {kind: raise_statement, regex: AssertionError}
  helper_call:
    kind: call
    has: {field: function, regex: '(?i)(^|[._])(assert|check|verify|expect|ensure|compare|snapshot|match_lines|test)[^.]*$'}
  group: {kind: parenthesized_expression, has: {nthChild: 1, pattern: $INNER}}
  both: {pattern: $LEFT and $RIGHT}
  either: {pattern: $LEFT or $RIGHT}
  comparison:
    any:
      - {kind: comparison_operator, all: [*left, *right]}
      - kind: call
        all: [has: {field: function, regex: '\.assert(\w*Equals?|Is|In|Greater|Less)$'}, *first_two_arguments]
  weak_claim:
    any:
      - pattern: $_ is not None
      - pattern: $_ is None
        inside: {kind: boolean_operator}
      - pattern: $_ != None
      - {kind: comparison_operator, regex: '^len\(.*\) (> 0|>= 1|!= 0)$|!= (""|''''|\[\]|\{\})$|^type\(.*\) (is|==|in) '}
      - {kind: comparison_operator, regex: '\.__(name|doc)__\b| in (dir\(|[\w.]+\.__all__)'}
      - {kind: call, has: {field: function, regex: '^(isinstance|callable|hasattr|len|str|repr)$'}}
      - {kind: call, regex: '^all\(\s*isinstance\('}
      - {kind: call, has: {field: function, regex: '\.assert(IsNotNone|IsInstance|NotIsInstance)$'}}
      - {kind: call, regex: '^self\.assert(Greater\(len\(.*\), 0|NotEqual\(.*, (None|""|'''')|(Equal|Is)\(type\(.*)\)$'}
      - {kind: call, regex: '(raises|assertRaises)\((Base)?Exception\)$'}
      - {kind: identifier, not: {regex: '(?i)(^|_)(is|has|was|can|ok|valid|found|same|equal|success|done|match)|ed$'}}
      - {kind: comparison_operator, regex: '( >=? 0(\.0)?| != (-?\d+|"[^"]*"))$', not: {regex: '(?i)cmp|compare|code|status|count\(|find\('}}
      # The second argument of `assertTrue` is its message, and is compared with nothing.
      - nthChild: 1
        inside:
          kind: argument_list
          inside: *asserts_a_condition
          has: {nthChild: 2, any: [kind: integer, kind: float, kind: list, kind: dictionary]}
        not: {any: [kind: comparison_operator, kind: boolean_operator, kind: not_operator]}
      # A test that only fails when something is raised asserts no more than one without a `try`.
      - all: [*fails, inside: {kind: except_clause, stopBy: end}]
  empty_claim:
    any:
      - any: [kind: 'true', kind: string, kind: lambda, kind: generator_expression]
      - {kind: integer, not: {regex: ^0$}}
      - {kind: tuple, inside: {kind: assert_statement}}
      - {kind: not_operator, regex: '^not (False|None|0)$'}
      - {kind: comparison_operator, regex: '^(len|abs)\(.*\) (>= 0|> -1)$|^(""|'''') in | in [(\[{](True, False|False, True)[)\]}]$'}
      - pattern: isinstance($_, object)
      # Outside a `with`, and given nothing to call, it checks nothing.
      - {kind: call, regex: '^[\w.]*\b(raises|assertRaises)\([\w.]+\)$', inside: {kind: expression_statement}}
      - pattern: $A or not $A
      - pattern: $A == $B or $A != $B
      - pattern: $A != $B or $A == $B
      - pattern: $A is None or $A is not None
      - pattern: $A is not None or $A is None
      - kind: call
        regex: '^self\.assert(False\(False|IsNone\(None|GreaterEqual\(len\(.*\), 0|IsInstance\(.*, object|In\(.*, .True, False.)\)$'
  muted:
    any:
      - kind: block
        inside:
          kind: try_statement
          field: body
          has:
            kind: except_clause
            regex: '^except(\s*:|[^:]*\b(Exception|BaseException|AssertionError)\b)'
            not: {has: {stopBy: end, any: [kind: raise_statement, kind: assert_statement, *fails]}}
      - {kind: with_statement, has: {kind: with_clause, regex: 'suppress\(.*\b(Exception|BaseException|AssertionError)\b'}}
      - {kind: block, inside: {kind: if_statement, has: {field: condition, regex: '^(False|0|None)$'}}}
      - {inside: {kind: block}, follows: {kind: return_statement, stopBy: end}}
      # A function that the test defines and never uses.
      - kind: function_definition
        all:
          - *name
          - inside:
              kind: block
              inside: {kind: function_definition}
              not: {has: {stopBy: end, kind: identifier, pattern: $NAME, not: {inside: {kind: function_definition, field: name}}}}
  optional:
    any:
      - kind: if_statement
        not: {has: {any: [kind: else_clause, kind: elif_clause]}}
        has:
          field: consequence
          not: {has: {stopBy: end, any: [kind: raise_statement, *fails]}}
      # Nothing fails if nothing is raised.
      - kind: except_clause
        inside:
          not:
            any:
              - has: {kind: else_clause}
              - has: {field: body, has: {stopBy: end, any: [kind: raise_statement, kind: assert_statement, *fails]}}
  loop: {kind: for_statement, has: {field: right, pattern: $VALUE}}
  mock:
    any:
      - kind: call
        all:
          - any:
              - all:
                  - has: {field: function, regex: '(^|\.)(patch|setattr)$'}
                  - has: {field: arguments, has: {nthChild: 1, kind: string, pattern: $TARGET}}
              - all:
                  - has: {field: function, regex: '(^|\.)(patch\.object|setattr)$'}
                  - has: {field: arguments, has: {nthChild: 2, kind: string, pattern: $TARGET}}
          - any:
              - inside: {kind: as_pattern, has: {field: alias, pattern: $ALIAS}}
              - inside: {kind: assignment, has: {field: left, pattern: $ALIAS}}
              - inside:
                  kind: decorator
                  inside:
                    has: {field: definition, has: {field: parameters, has: {regex: '(?i)mock|fake|stub', pattern: $ALIAS}}}
              - kind: call
        not: {regex: 'wraps='}
      - pattern: $TARGET.return_value = $_
      - pattern: $TARGET.side_effect = $_
      - kind: assignment
        all:
          - has: {field: left, pattern: $TARGET}
          - has: {field: right, any: [*a_mock, kind: lambda], not: {regex: 'wraps='}}
      - kind: keyword_argument
        all: [has: {field: name, pattern: $TARGET}, has: {field: value, any: [*a_mock, kind: lambda]}]

  nothing:
    any:
      - kind: pass_statement
      - {kind: expression_statement, regex: '^(\.\.\.$|_ = )'}
      - kind: delete_statement
        not: {regex: '[.\[]'}
      - {kind: return_statement, regex: '^return( (None|True|False|0|0\.0|b?""|b?''''|\[\]|\{\}|\(\)|(set|dict|list)\(\)))?$'}
      - {any: [kind: list, kind: tuple, kind: dictionary, kind: call], regex: '^(\[\]|\(\)|\{\}|range\(0\))$'}
  unfinished:
    kind: raise_statement
    any:
      - regex: '^raise NotImplementedError(\(\))?$'
      - regex: '(?i)not (yet )?implemented|\btodo\b|\bstub\b|coming soon'
      - {regex: NotImplementedError, inside: {inside: {kind: function_definition}}, not: {follows: {kind: if_statement}}}
  abstract:
    any:
      # By custom, an underscore says that an interface demands the parameter.
      - {kind: function_definition, has: {field: parameters, regex: '^\(\s*(self|cls), \**_'}}
      - {kind: decorated_definition, has: {kind: decorator, regex: 'abstract|overload|override|dispatch|\.group\b|hookspec'}}
      - {kind: class_definition, has: {field: superclasses, regex: '\b(Protocol|ABC|ABCMeta|Interface)\b'}}
      - {kind: class_definition, has: {field: name, regex: '^_?(Base|Abstract|Null|No[oO]p|Dummy)|(Base|Mixin)$'}}
      - {kind: if_statement, has: {field: condition, regex: TYPE_CHECKING}}
      - {kind: function_definition, has: {field: name, regex: '^__(exit|aexit|init_subclass)__$'}}
  annotation:
    any:
      - {kind: decorator, regex: 'no_type_check|filterwarnings'}
      - {kind: call, has: {field: function, regex: '^warnings\.(simplefilter|filterwarnings)$'}, not: {inside: {kind: with_statement, stopBy: end}}}
  returned: {inside: {kind: return_statement}, nthChild: 1}
  unchanged:
    inside: {kind: return_statement}
    regex: '^(\w+(\[:\]|\.copy\(\))?|(list|dict|tuple)\(\w+\))$'
  logging: {kind: expression_statement, regex: '^(print\(|(self\.)?_?(?i:log|logger|logging)\.(debug|info|warning)\()'}
  not_mutated:
    any:
      - {kind: function_definition, has: {field: name, regex: '^(__repr__|__del__|__dir__)$'}}
      - {kind: call, has: {field: function, regex: '^(self\.)?_?(log|logger|logging|LOG|LOGGER)\.'}}
      - {kind: if_statement, has: {field: condition, regex: 'sys\.(platform|version_info)|os\.name|\bWIN(DOWS)?\b|__name__'}}
      - kind: type

suppression: >-
  (?ix) \b (?:
    (?:(?:ruff|flake8):\s*)? noqa \b (?::\s*[A-Z]+\d+(?:[,\s]+[A-Z]+\d+)*)?
  | (?:type|pyright|ty|pyrefly|ruff):\s*(?:ignore|disable|file-ignore) (?:\[[^\]]*\])?
  | pyre-(?:ignore|fixme) | pytype:\s*(?:disable|skip-file)
  | mypy:\s*(?:ignore|disable|allow|no-)[^\#]* | pyright:\s*(?:basic|report\w+\s*=\s*(?:false|none))
  | pylint:\s*(?:disable(?:-next)?\s*=[\w\s,-]*|skip-file)
  | pragma:?\s*no\s*(?:cover|branch) | nosec\b | nosemgrep | nosonar | isort:\s*skip_file
  | no_type_check | (?:filterwarnings|simplefilter)\(.ignore.\)
  )
strictness: '\b(?:pyright|mypy):\s*(strict)\b'
usual_in_tests: 'ignore\[|noqa: ?[A-Z]|pragma|disable=|nosec'

runners: [pytest, unittest]
build_error: '\b(SyntaxError|IndentationError)\b'
# The rest of the body stays, so that a generator is still one.
empty:
  - rule:
      any:
        - {kind: if_statement}
        - {kind: for_statement}
        - {kind: while_statement}
        - {kind: try_statement}
        - {kind: with_statement}
        - {kind: match_statement}
        - {kind: function_definition}
        - {kind: class_definition}
        - {kind: decorated_definition}
    text: "return\n$INDENT$TEXT"
  - text: return; $TEXT
pass_through:
  - text: "return $ARGUMENT\n$INDENT$TEXT"
blank:
  crash: '\b(TypeError|AttributeError)\b|\bNone [=!]= (\[\]|\{\}|''''|0\b)'
  rewrites:
    - text: '(lambda v: type(v)() if type(v) in (str, bytes, int, float, list, tuple, set, dict) else None)(($TEXT))'
mutants:
  - {rule: {regex: '^<$', inside: {kind: comparison_operator}}, text: <=}
  - {rule: {regex: '^<=$', inside: {kind: comparison_operator}}, text: <}
  - {rule: {regex: '^>$', inside: {kind: comparison_operator}}, text: '>='}
  - {rule: {regex: '^>=$', inside: {kind: comparison_operator}}, text: '>'}
  - {rule: {inside: {any: [kind: if_statement, kind: elif_clause], field: condition}}, text: 'False'}
  - {rule: {regex: '^and$', inside: {kind: boolean_operator}}, text: or}
  - {rule: {regex: '^or$', inside: {kind: boolean_operator}}, text: and}
  - {rule: {regex: '^==$', inside: {kind: comparison_operator}}, text: '!='}
  - {rule: {regex: '^[+*]$', inside: {kind: binary_operator}}, text: '-'}
  - {rule: {regex: '^-$', inside: {kind: binary_operator}}, text: +}
  - {rule: {kind: 'true'}, text: 'False'}
  - {rule: {kind: 'false'}, text: 'True'}
