// Rewrites a cell into a script whose declarations are global variables, so that a later cell can use them and
// declare them again. Every line keeps its number.
'use strict'

const acorn = require('internal/deps/acorn/acorn/dist/acorn')

// A cell may give these names other meanings.
const { JSON, Object } = globalThis

const OPTIONS = { ecmaVersion: 'latest', allowAwaitOutsideFunction: true, allowImportExportEverywhere: true }

const HELPERS = ['$import', '$export', '$define', '$guard', 'setTimeout', 'setInterval']

function namesIn(pattern) {
  if (!pattern) return []
  if (pattern.type === 'Identifier') return [pattern.name]
  const parts = pattern.elements || pattern.properties || [pattern.value || pattern.left || pattern.argument]
  return parts.flatMap(namesIn)
}

/** Calls `visit` for each node, and for those inside it unless it returns false. */
function walk(node, visit, parent) {
  if (!node || typeof node !== 'object' || (node.type && visit(node, parent) === false)) return
  for (const child of Object.values(node)) walk(child, visit, node.type ? node : parent)
}

class Script {
  constructor(code) {
    this.code = code
    this.edits = []
    this.names = []
    this.prologue = ';' // so that the cell's own "use strict" is no directive of the function around it
  }

  replace(start, end, text) {
    this.edits.push({ start, end, text: text + this.code.slice(start, end).replace(/[^\n]/g, '') })
  }

  insert(at, text) {
    this.replace(at, at, text)
  }

  toString() {
    let text = ''
    let at = 0
    for (const edit of this.edits.sort((a, b) => a.start - b.start || a.end - b.end)) {
      text += this.code.slice(at, edit.start) + edit.text
      at = edit.end
    }
    return text + this.code.slice(at)
  }

  /** `const { a } = b, c` becomes `void (({ a } = b), (c = undefined))`. */
  assignInstead(declaration, parent) {
    const { declarations } = declaration
    this.names.push(...declarations.flatMap((item) => namesIn(item.id)))
    if (parent.left === declaration) return this.replace(declaration.start, declarations[0].start, '')
    this.replace(declaration.start, declarations[0].start, 'void (')
    for (const item of declarations) {
      this.insert(item.start, '(')
      this.insert(item.end, item.init || declaration.kind === 'var' ? ')' : ' = undefined)')
    }
    const needsSemicolon = parent.init !== declaration && this.code[declaration.end - 1] !== ';'
    this.insert(declarations[declarations.length - 1].end, needsSemicolon ? ');' : ')')
  }

  guard(awaiting) {
    this.replace(awaiting.start, awaiting.start + 'await'.length, 'await $guard(')

    // Other text may be inserted at the same place, and this bracket has to come before it.
    this.edits.unshift({ start: awaiting.end, end: awaiting.end, text: ')' })
  }

  importInstead(node) {
    const type = (node.attributes || []).find((attribute) => attribute.key.name === 'type')
    const options = type ? `, { with: { type: ${type.value.raw} } }` : ''
    const bindings = node.specifiers.map(({ type, local, imported }) => {
      if (type === 'ImportNamespaceSpecifier') return `${local.name} = $module`
      return `${local.name} = $export($module, ${JSON.stringify(imported ? imported.name || imported.value : 'default')})`
    })
    this.names.push(...node.specifiers.map((specifier) => specifier.local.name))
    this.replace(node.start, node.end, `{ const $module = await $import(${node.source.raw}${options}); ${bindings} }`)
  }

  rewriteStatement(node, program) {
    if (node.type === 'ImportDeclaration') {
      this.importInstead(node)
    } else if (node.type === 'ExportNamedDeclaration' && node.declaration) {
      this.replace(node.start, node.declaration.start, '')
      this.rewriteStatement(node.declaration, program)
    } else if (node.type === 'VariableDeclaration' && /^(let|const)$/.test(node.kind)) {
      this.assignInstead(node, program)
    } else if (node.type === 'ClassDeclaration') {
      this.names.push(node.id.name)
      this.insert(node.start, `${node.id.name} = `)
      this.insert(node.end, ';')
    } else if (node.type === 'FunctionDeclaration') {
      // Without its name the function would not be hoisted, and with it no later cell could replace it for its callers.
      this.names.push(node.id.name)
      this.prologue += `$define(${JSON.stringify(node.id.name)}, $${node.id.name}$);`
      this.replace(node.id.start, node.id.end, `$${node.id.name}$`)
    }
  }
}

/** As at Node's prompt, a cell such as `{ a: 1 }` is an object and not a block. */
function bracketIfObject(code) {
  try {
    return /^\s*\{[^]*\}\s*$/.test(code) && acorn.parse(`(${code})`, OPTIONS) ? `(${code})` : code
  } catch {
    return code
  }
}

/** Returns the script and the names that it declares. The script's value is an async function of the kernel's helpers,
 * which returns the last expression. */
exports.rewrite = (cell) => {
  const code = bracketIfObject(cell)
  const program = acorn.parse(code, OPTIONS)
  const script = new Script(code)
  for (const node of program.body) script.rewriteStatement(node, program)
  walk(program, (node, parent) => {
    if (node.type === 'VariableDeclaration' && node.kind === 'var') script.assignInstead(node, parent)
    if (node.type === 'AwaitExpression') script.guard(node)
    return !/Function|StaticBlock/.test(node.type)
  })
  walk(program, (node) => {
    if (node.type === 'ImportExpression') script.replace(node.start, node.start + 1, '$i')
  })

  const last = program.body[program.body.length - 1]
  if (last && last.type === 'ExpressionStatement') {
    script.insert(last.start, ';return (')
    script.insert(code[last.end - 1] === ';' ? last.end - 1 : last.end, ')')
  }
  const declared = script.names.length > 0 ? `var ${script.names};` : ''
  const strict = program.body.some((node) => node.directive === 'use strict') ? "'use strict';" : ''
  const helpers = HELPERS.filter((name) => !script.names.includes(name))
  return { text: `${strict}${declared}(async ({ ${helpers} }) => {${script.prologue}\n${script}\n})`, names: script.names }
}
