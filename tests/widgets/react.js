// React has no build for a script tag, so this is bundled into one.
import * as React from "react";
import { createRoot } from "react-dom/client";
import Select from "react-select";
import AsyncSelect from "react-select/async";

Object.assign(window, { React, createRoot, Select, AsyncSelect });
