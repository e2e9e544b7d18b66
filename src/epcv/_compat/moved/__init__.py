"""Where the released names of each package are now.

Each module here has a table, `MOVED`, whose keys are modules. An entry of a module has one of these forms:

- `"*": "epcv.new.module"`: the whole module has moved.
- `"name": "epcv.new.module:name"`: one function, class or constant has moved, or has a new name.
- `"Class.old": "new"`: an attribute has a new name. This entry stands under the module that defines the class today.
- `"name(old)": "new"`: a parameter of a function or a class has a new name. This stands there too.
- `"Class.old": "epcv._compat.adapters.module:name"`: an adapter stands for a method or property that has gone.
"""
