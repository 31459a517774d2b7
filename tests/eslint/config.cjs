// ESLint's recommended rules, for all JavaScript. `make lint` says in NODE_PATH where the packages are.
'use strict'

const js = require('@eslint/js')
const globals = require('globals')

module.exports = [
  js.configs.recommended,
  { files: ['**/*.mjs'], languageOptions: { globals: globals.nodeBuiltin } },
  { files: ['**/*.cjs'], languageOptions: { globals: globals.node } },

  // The kernels take their own copies of global names on purpose.
  { files: ['cmd/agent/context/kernels/*'], rules: { 'no-redeclare': ['error', { builtinGlobals: false }] } },
]
